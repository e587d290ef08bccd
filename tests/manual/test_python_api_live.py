import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from live.harness import TWO_CELLS, wait_for_results

import splitbed
from splitbed.runtimes.local.testbed import LocalTestbed

# On a busy host these runs are not valid, and say so.
pytestmark = [pytest.mark.live, pytest.mark.filterwarnings("ignore:.*The run is not valid")]


@pytest.fixture(autouse=True)
def nothing_is_left_running(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    before = set(psutil.Process().children(recursive=True))
    yield
    # Once a test has called the command's `main`, this process inherits orphans, and nobody reaps them.
    started = set(psutil.Process().children(recursive=True)) - before
    assert {process.status() for process in started} <= {psutil.STATUS_ZOMBIE}


def test_a_testbed_is_steered_and_drains_on_leaving(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with splitbed.start(TWO_CELLS, out="run", report=False) as testbed:
        monkeypatch.chdir(tmp_path / "state")
        assert testbed.listing.token not in repr(testbed)
        assert splitbed.connect().addresses == testbed.addresses
        testbed.swap("partition", "fixed:layer2")
        with pytest.raises(splitbed.InputError, match=r"FILE\.py:Class"):
            testbed.swap("partition", splitbed.PartitionAgent)
        with pytest.raises(splitbed.InputError, match="nowhere"):
            testbed.migrate("edge-a", to="nowhere")
        (move,) = testbed.migrate("edge-a", to="edge-b")
        testbed.fault(degrade=("edge-a", "edge-b"), delay_ms=7, for_s=1)
        wait_for_results(testbed)
    run = testbed.finish()

    assert (move.status, move.target) == ("completed", "edge-b")
    assert run.path == tmp_path / "run"
    assert not run.summary.interrupted
    assert run.summary.tasks.failed == 0
    assert "layer2" in run.summary.cuts
    assert "fault" in set(run.events.kind)
    with pytest.raises(splitbed.RunError, match="has ended"):
        testbed.status()


@pytest.mark.slow
def test_a_failure_of_the_run_reaches_the_program_with_its_results(tmp_path, monkeypatch):
    def fail(*_):
        raise splitbed.RunError("a unit keeps dying")

    def program():
        with splitbed.start(TWO_CELLS, out=tmp_path / "run", report=False) as testbed:
            wait_for_results(testbed, 2)
            monkeypatch.setattr(LocalTestbed, "supervise", fail)
            time.sleep(1)

    with ThreadPoolExecutor(1) as thread, pytest.raises(splitbed.RunError, match="keeps dying") as failure:
        thread.submit(program).result()

    assert str(tmp_path / "run") in failure.value.__notes__[0]
    assert "keeps dying" in " ".join(splitbed.load_run(tmp_path / "run").summary.invalid_because)


def test_ctrl_c_while_a_testbed_starts_ends_it(tmp_path):
    program = f"import splitbed\nwith splitbed.start({TWO_CELLS!r}, out='run'):\n    input()"
    script = subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stdin=subprocess.PIPE)
    try:
        while not (tmp_path / "run" / "logs" / "controller.log").exists():
            assert script.poll() is None
            time.sleep(0.02)
        units = psutil.Process(script.pid).children(recursive=True)
        os.kill(script.pid, signal.SIGINT)
        assert script.wait(60) == -signal.SIGINT
    finally:
        script.kill()
        script.communicate()
    assert not [unit for unit in units if unit.is_running()]
    assert not (tmp_path / "run").exists()
