"""What the framework adds to a task, with shaping and pacing off.

A hop is a task's `transfer_ms` between two workers of a running testbed: its Celery job, and its tensor
through both nodes' network processes. Then ResNet18 runs split in three, beside the same in one process.
"""

import statistics
import time
from pathlib import Path
from typing import Any

import pandas as pd
import rig
from hop_baselines import celery_chain_ms, raw_tcp_ms
from hop_profile import bare_wake_up_ms, unit_counters
from hop_ray import ray_actors_ms

from splitbed.dnn.engine import Engine
from splitbed.results.records import STAGES
from splitbed.runtimes.background import RunningTestbed
from splitbed.scenario.workload import Workload

TASKS = 150
ROUNDS, TASKS_A_ROUND = 10, 40
HERE = Path(__file__).resolve().parent


def scenario(model: str) -> dict[str, Any]:
    return {
        "pace": False,
        "workload": {"model": model, "arrivals": "external", "codec": "raw"},
        "nodes": [{"name": "edge", "role": "edge"}, {"name": "cloud", "role": "cloud"}],
        "links": [{"between": ["edge", "cloud"]}],
        "radio": rig.FAST_RADIO,
        "ues": [{"position_m": [10, 0], "cpus": 1}],
        "agents": rig.AT_THE_EDGE | {"offload": "cloud"},
    }


def hops_ms(bed: RunningTestbed, *cuts: str) -> dict[int, float]:
    """The median hop, by the size of its tensor."""
    medians = {}
    for cut in cuts:
        rig.use_agent(bed, "partition", f"fixed:{cut}")
        tasks = rig.send_tasks(bed, TASKS)
        medians[int(tasks.uplink_bytes[0])] = tasks.transfer_ms.median()
    return medians


def split_and_whole(bed: RunningTestbed) -> tuple[pd.DataFrame, float]:
    """They take turns, because a shared host's speed drifts by more than the difference between them."""
    rig.use_agent(bed, "offload", f"{HERE}/hop_agent.py:AfterLayer3")
    rig.use_agent(bed, "partition", "fixed:layer2")
    engine = Engine(Workload(codec="raw"))
    image, rounds, whole_s = engine.load(rig.PHOTO.read_bytes()), [], []
    for _ in range(ROUNDS):
        rounds.append(rig.send_tasks(bed, TASKS_A_ROUND))
        for _ in range(TASKS_A_ROUND):
            start_s = time.perf_counter()
            engine.front(image, engine.last)
            whole_s.append(time.perf_counter() - start_s)
    return pd.concat(rounds), statistics.median(whole_s) * 1e3


def profile(bed: RunningTestbed) -> pd.DataFrame:
    """What one task adds to each role's counters, over what an idle testbed does in the same time."""
    before, start_s = unit_counters(), time.monotonic()
    rig.send_tasks(bed, TASKS)
    busy, took_s = unit_counters(), time.monotonic() - start_s
    time.sleep(took_s)
    return ((busy - before) - (unit_counters() - busy)) / TASKS


def main() -> None:
    parser = rig.arguments(__doc__)
    parser.add_argument("--ray", action="store_true", help="also Ray's actors, after `pip install ray`")
    options = parser.parse_args()
    with rig.testbed(scenario("resnet18"), options) as bed:
        hops = hops_ms(bed, "layer4", "input", "maxpool")
        split, whole_ms = split_and_whole(bed)
        by_role = profile(bed) if options.runtime == "local" else None
    with rig.testbed(scenario(f"{HERE}/hop_model.py:factory"), options) as bed:
        hops |= hops_ms(bed, "small", "large", "larger")
    sizes = sorted(hops)
    table = pd.DataFrame(
        {
            "bytes": sizes,
            "splitbed_ms": [hops[size] for size in sizes],
            "celery_chain_ms": celery_chain_ms(sizes),
            "raw_tcp_ms": [raw_tcp_ms(size) for size in sizes],
        }
    )
    table["chain/splitbed"] = table.celery_chain_ms / table.splitbed_ms
    if options.ray:
        table["ray_ms"] = ray_actors_ms(sizes)
        table["ray/splitbed"] = table.ray_ms / table.splitbed_ms
    table["splitbed-tcp_ms"] = table.splitbed_ms - table.raw_tcp_ms
    rig.show("Median cost of a hop", table.to_dict("records"))
    split_ms = split.latency_ms.median()
    rig.show(
        "ResNet18 on a UE, an edge node and the cloud, cut after layer2 and layer3",
        [{"split_ms": split_ms, "one_process_ms": whole_ms, "added_ms": split_ms - whole_ms}],
    )
    rig.show("Its median stages", [split[list(STAGES)].median().to_dict()])
    if by_role is not None:
        rig.show("One such task, with its layers and its upload", by_role.reset_index().to_dict("records"))
        print(f"A bare wake-up takes {bare_wake_up_ms():.3f} ms.")


if __name__ == "__main__":
    main()
