"""What the live benchmarks share: a testbed from a scenario in code, and tasks sent one at a time."""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import httpx
import msgspec
import pandas as pd
import yaml

from splitbed.dnn.images import PHOTOS
from splitbed.results.records import TaskRecord
from splitbed.runtimes.background import RunningTestbed, running_testbed
from splitbed.runtimes.driver.swapping import swap_request
from splitbed.runtimes.driver.testbed import LIVE_RUNTIMES
from splitbed.runtimes.prepare import prepare

PHOTO = PHOTOS / "chelsea.jpg"
FRAME_S = 0.5

TWO_CELLS = [
    {"name": "edge-a", "role": "edge", "cpus": 0.6, "position_m": [0, 0]},
    {"name": "edge-b", "role": "edge", "cpus": 0.6, "position_m": [500, 0]},
]
FAST_RADIO = {"bandwidth_mhz": 100_000, "frame_s": FRAME_S}
AT_THE_EDGE = {"partition": "edge", "offload": "none", "migration": "never"}


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runtime", choices=LIVE_RUNTIMES, default="local")
    parser.add_argument("--context", help="the kube context, for --runtime k8s")
    return parser


@contextlib.contextmanager
def testbed(scenario: dict[str, Any], options: argparse.Namespace) -> Iterator[RunningTestbed]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "benchmark.yaml")
        path.write_text(yaml.safe_dump(scenario))
        with running_testbed(
            prepare(path), options.runtime, Path(folder, "run"), context=options.context
        ) as bed:
            yield bed


def use_agent(bed: RunningTestbed, slot: str, spec: str) -> None:
    bed.client.swap(swap_request(slot, spec, sees_our_files=False))
    time.sleep(2 * FRAME_S)


def send_tasks(bed: RunningTestbed, count: int) -> pd.DataFrame:
    """Each task is sent when the one before it has ended, so none waits for another."""
    url, headers = bed.listing.addresses["Gateway"], {"Authorization": f"Bearer {bed.listing.token}"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http:
        answers = [
            http.post("/tasks?ue=0", content=PHOTO.read_bytes()).raise_for_status() for _ in range(count)
        ]
    return pd.DataFrame(
        msgspec.structs.asdict(msgspec.json.decode(a.content, type=TaskRecord)) for a in answers
    )


def show(title: str, rows: Sequence[dict[str, Any]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, float_format='%.2f')}")
