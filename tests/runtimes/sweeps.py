"""A sweep that needs a user's files, and what must hold of it wherever its runs are made."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml
from live.harness import TWO_CELLS, write_scenario

from splitbed.agents.checkpoint import load_checkpoint
from splitbed.dnn.images import PHOTOS

HELD, RELEASED = Path("/tmp/held-a-run"), Path("/tmp/released")
ARGUMENTS = ["scenario.yaml", "--agent=partition=mine.py:Mine,local", "--seeds=3"]

# In a worker, it holds seed 2 until the test lets it go, so that there is surely a run to lose.
_AGENT = """\
import pathlib, time

import splitbed
from cuts import CUT


class Mine(splitbed.PartitionAgent):
    def __init__(self, context):
        super().__init__(context)
        holds = context.scenario.seed == 2 and "splitbed-sweep" in __file__
        while holds and not pathlib.Path({released!r}).exists():
            pathlib.Path({held!r}).touch()
            time.sleep(0.1)

    def decide(self, observation):
        return splitbed.PartitionDecision(cut=CUT)
"""


def write_project(folder, held=HELD, released=RELEASED):
    (folder / "mine.py").write_text(_AGENT.format(held=str(held), released=str(released)))
    (folder / "cuts.py").write_text("CUT = 2\n")
    (folder / "rates.csv").write_text("time_s,rate_mbps\n0,50\n3,5\n6,50\n")
    (folder / "photos").mkdir()
    for name in ("my cat.jpg", "2.jpg", "10.jpg"):
        shutil.copy(PHOTOS / "chelsea.jpg", folder / "photos" / name)
    changes = {
        "duration_s": 10,
        "workload": {"rate_hz": 1, "images": "photos"},
        "links": [{"between": ["edge-a", "edge-b"], "trace": "rates.csv"}],
        "ues": [{"count": 2, "mobility": {"waypoints_m": [[200, 0], [500, 0]], "speed_mps": 25}}],
        "agents": {"migration": "nearest", "timeout_ms": 60_000},
    }
    write_scenario(folder, TWO_CELLS | changes)


def assert_as_if_local(out):
    command = [sys.executable, "-m", "splitbed", "compare", *ARGUMENTS, "--out=local"]
    subprocess.run(command, check=True, cwd=out.parent, capture_output=True)
    local = out.parent / "local"
    runs = [run.relative_to(local) for run in local.glob("runs/*")]
    assert len(runs) == 6 and len(list(out.glob("runs/*"))) == 6
    assert pd.read_csv(local / "table.csv").migrations.min() > 0
    of_runs = [run / name for run in runs for name in ("tasks.csv", "migrations.csv", "scenario.yaml")]
    for name in ("table.csv", "differences.csv", *of_runs):
        assert (out / name).read_text() == (local / name).read_text(), name
    assert not [
        file for file in out.rglob("*.*") if file.is_file() and b"splitbed-sweep" in file.read_bytes()
    ]


def assert_trained(out, scenario):
    table = pd.read_csv(out / "seeds.csv")
    assert list(table.seed) == [1, 2] and (table.step >= 2000).all()
    first, second = (load_checkpoint(out / f"seed-{seed}/checkpoint.safetensors") for seed in (1, 2))
    assert any((first.tensors[name] != second.tensors[name]).any() for name in first.tensors)
    assert yaml.safe_load((out / "seed-2/config.yaml").read_text())["scenario"] == str(scenario)
    assert (out / "seed-2/curve.png").exists() and any((out / "seed-2/tensorboard").iterdir())
