"""Spreading runs and trainings: over this host's cores, and over real Celery workers."""

import contextlib
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from live.harness import CHAIN, write_scenario
from runtimes import sweeps
from typer.testing import CliRunner

from splitbed import compare
from splitbed.cli.main import app
from splitbed.errors import InputError
from splitbed.experiments.compare.dispatch import Dispatch
from splitbed.experiments.compare.workers import Workers
from splitbed.runtimes.driver.machine import LOOPBACK, find_program, free_ports, usable_cores
from splitbed.services.transport.sweep_queue import SweepQueue

V1 = "2:cpuset:/\n1:cpu,cpuacct:/docker/1f\n0::/"


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        ("0::/pod/app", {"pod/app/cpu.max": "800000 100000", "pod/cpu.max": "300000 100000"}, 3),
        (V1, {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000"}, 4),
        (V1, {"cpu/docker/1f/cpu.cfs_quota_us": "500000", "cpu/docker/1f/cpu.cfs_period_us": "100000"}, 5),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_cpu_limit_bounds_the_cores(memberships, files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {
        "proc/self/cgroup": memberships
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cores(tmp_path) == cores


WORKER = """\
import pathlib, sys
from splitbed.experiments.compare.pod_worker import serve
from splitbed.services.transport.sweep_queue import SweepQueue

serve(SweepQueue("127.0.0.1", int(sys.argv[1]), "p@ss", lease_s=3), pathlib.Path(sys.argv[2]))
"""


class Processes:
    """In place of a sweep's pods."""

    def __init__(self, folder, undo):
        (self.port,), self.root, self._undo = free_ports(1), folder / "splitbed-sweep", undo
        self.broker, self.worker = self.start_broker(), self.start_worker()

    def start_afresh(self):
        """Each sweep has pods of its own."""
        for process in (self.broker, self.worker):
            process.kill()
            process.wait()
        self.broker, self.worker = self.start_broker(), self.start_worker()

    def start_broker(self):
        options = ["--bind", LOOPBACK, "--port", str(self.port), "--requirepass", "p@ss", "--save", ""]
        return self._start([find_program("redis-server"), *options, "--loglevel", "warning"])

    def start_worker(self):
        return self._start([sys.executable, "-c", WORKER, str(self.port), self.root])

    def _start(self, command):
        process = self._undo.enter_context(subprocess.Popen(command))
        self._undo.callback(process.kill)
        return process


@pytest.fixture
def pods(tmp_path, monkeypatch):
    def run(_, jobs, count, on_ending):
        queue = SweepQueue(LOOPBACK, processes.port, "p@ss", lease_s=3)
        for ending in Dispatch(jobs, processes.root).run(queue, count, check):
            on_ending(ending)

    def check():
        assert time.monotonic() < give_up_s

    give_up_s = time.monotonic() + 200
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Workers, "problems", lambda _: [])
    monkeypatch.setattr(Workers, "_run_in_pods", run)
    with contextlib.ExitStack() as undo:
        yield (processes := Processes(tmp_path, undo))


@pytest.mark.slow
def test_a_sweep_that_loses_its_worker_and_its_broker_gives_the_local_table(pods, tmp_path):
    held, released = tmp_path / "held", tmp_path / "released"
    sweeps.write_project(tmp_path, held, released)

    def await_a_held_run():
        held.unlink(missing_ok=True)
        while not held.exists():
            assert not sweep.done(), sweep.result()
            time.sleep(0.05)

    with ThreadPoolExecutor(1) as thread:
        agents = {"partition": ["mine.py:Mine", "local"]}
        sweep = thread.submit(
            compare, "scenario.yaml", agents=agents, seeds=3, out="pods", pods=1, context="lab"
        )
        await_a_held_run()
        pods.worker.kill()
        pods.start_worker()
        # By the time that the later runs are back, the first worker's child has ended too.
        while len(list(tmp_path.glob("pods/runs/*/summary.json"))) < 5:
            assert not sweep.done(), sweep.result()
            time.sleep(0.05)
        await_a_held_run()
        pods.broker.kill()
        pods.broker.wait()
        released.touch()
        time.sleep(1)
        pods.start_broker()
        sweep.result()
    sweeps.assert_as_if_local(tmp_path / "pods")


@pytest.mark.slow
def test_a_package_that_workers_lack_is_named(pods, tmp_path, monkeypatch):
    sweeps.write_project(tmp_path)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/only_here.py").write_text("CUT = 2\n")
    (tmp_path / "cuts.py").write_text("from only_here import CUT\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(InputError, match=r"cuts\.py, line 1, imports only_here"):
        compare("scenario.yaml", agents={"partition": "mine.py:Mine"}, seeds=1, pods=1)


@pytest.mark.slow
def test_each_seed_trains_as_it_would_alone_here_or_in_a_worker(pods, tmp_path):
    scenario = write_scenario(tmp_path, CHAIN)

    def train(*arguments):
        return CliRunner().invoke(
            app, ["train", "poadq", f"--scenario={scenario}", "--steps=2000", *arguments]
        )

    assert train("--seed=2", "--out=alone").exit_code == 0
    for out, options in {"here": [], "there": ["--pods=1"]}.items():
        done = train("--seeds=2", f"--out={out}", *options)
        assert done.exit_code == 0, done.output
        sweeps.assert_trained(tmp_path / out, scenario)
        weights = (tmp_path / folder / "checkpoint.safetensors" for folder in ("alone", f"{out}/seed-2"))
        assert len({file.read_bytes() for file in weights}) == 1
    assert "add --resume" in str(train("--seeds=3", "--out=here").exception)
    done = train("--seeds=3", "--out=here", "--resume")
    assert [line for line in done.output.splitlines() if "trained" in line] == ["here/seed-3 is trained."]
    pods.start_afresh()
    assert train("--seeds=1", "--out=there", "--pods=1", "--resume", "--steps=3000").exit_code == 0
    curves = [(tmp_path / out / "seed-1/curve.csv").read_text().splitlines() for out in ("here", "there")]
    assert len(curves[1]) > len(curves[0])
