"""The scenario that stands for a user's measuring set-up: one device, one link and one server."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from splitbed.runtimes.prepare import prepare
from splitbed.scenario.document import to_yaml
from splitbed.twin.run import simulate

Keys = Mapping[str, Any]

EMPTY_TASKS = {"synthetic": {"size_mbit": [0.001, 0.001], "cycles_per_bit": 1}}
MOST_DELAY_MS = 10_000
LONGEST_SLOT_S = 60.0


def lab_scenario(
    time_scale: float, workload: Keys, link: Keys, ue: Mapping[str, Any] = {}, server: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """The radio takes no time and the access node only forwards, so the link is all of the network."""
    return {
        "version": 1,
        "duration_s": 60,
        "time_scale": time_scale,
        "workload": dict(workload),
        "nodes": [{"name": "access", "role": "edge"}, {"name": "server", "role": "cloud", **server}],
        "links": [{"between": ["access", "server"], **link}],
        "radio": {"bandwidth_mhz": 100_000},
        "ues": [{"position_m": [1, 0], "cpus": 1, **ue}],
        "service": {"batch_window_ms": 0, "state_mb": 0},
        "agents": {"partition": "edge", "offload": "cloud", "migration": "never"},
    }


def write_scenario(path: Path, scenario: Keys) -> Path:
    path.write_text(to_yaml(dict(scenario)), encoding="utf-8")
    return path


def own_round_trip_ms(time_scale: float) -> float:
    """What splitbed's units add to a task. A measurement holds its own such costs, so a link must not."""
    # With some delay, since a job goes through Celery while its tensor crosses the link.
    delay_ms = 5
    prepared = prepare(lab_scenario(time_scale, EMPTY_TASKS, {"delay_ms": delay_ms}), {"duration_s": 10})
    return float(simulate(prepared.scenario, prepared.profile).completed.latency_ms.median() - 2 * delay_ms)


def too_quick(own_ms: float, measured_ms: float) -> list[str]:
    """A note, if a link cannot be made as quick as it was measured."""
    if measured_ms >= own_ms:
        return []
    return [
        f"splitbed's own round trip of {own_ms:.1f} ms is above the measured {measured_ms:.1f} ms, so the "
        "quickest tasks take too long. A larger --time-scale makes it weigh less."
    ]
