import contextlib
import errno
import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from live.harness import write_scenario
from platformdirs import user_cache_path

from splitbed.results.history import check_history
from splitbed.results.loading import load_run
from splitbed.runtimes.driver import directory

pytestmark = pytest.mark.live

SPLITBED = [sys.executable, "-m", "splitbed"]


@pytest.fixture(autouse=True)
def own_directory_of_testbeds(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def splitbed(*arguments, expect=0):
    done = subprocess.run([*SPLITBED, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


def in_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb") as terminal:
        subprocess.run([*SPLITBED, *arguments], stdout=terminal, check=True)
        return screen.read(2**16).decode()


def start_until_tasks_end(tmp_path):
    command = [*SPLITBED, "run", write_scenario(tmp_path), "--duration", "600", "--out", tmp_path / "run"]
    runner = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )
    tasks = tmp_path / "run" / "tasks.csv"
    while not tasks.exists() or len(tasks.read_text().splitlines()) < 3:
        assert runner.poll() is None
        time.sleep(0.1)
    return runner, psutil.Process(runner.pid).children(recursive=True)


def assert_gone(processes):
    _, alive = psutil.wait_procs(processes, timeout=2)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_ctrl_c_keeps_the_results_and_leaves_no_process_and_no_token(tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    runner, children = start_until_tasks_end(tmp_path)
    token = directory.find(None).token
    listening = [c.laddr.ip for child in children for c in child.net_connections() if c.status == "LISTEN"]
    os.killpg(runner.pid, signal.SIGINT)
    output, _ = runner.communicate()

    assert runner.returncode == 130
    assert set(listening) == {"127.0.0.1"}
    assert len(children) > 10
    assert_gone(children)
    assert str(tmp_path / "run" / "report.html") in output
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["interrupted"]
    assert summary["tasks"]["completed"] >= 2
    assert check_history(load_run(tmp_path / "run")) == []
    assert "never overwrites" in splitbed("run", "demo", "--out", tmp_path / "run", expect=2)
    assert "Console" in output
    assert token not in output
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and token.encode() in path.read_bytes()
    ]


@pytest.mark.slow
def test_a_full_disk_ends_the_run_and_says_how_to_get_its_results(tmp_path):
    runner, children = start_until_tasks_end(tmp_path)
    room_bytes = (tmp_path / "run" / "tasks.csv").stat().st_size + 300
    psutil.Process(runner.pid).rlimit(psutil.RLIMIT_FSIZE, (room_bytes, room_bytes))
    output, _ = runner.communicate()

    assert runner.returncode == 1
    assert_gone(children)
    assert os.strerror(errno.EFBIG) in output
    assert f"splitbed report {tmp_path / 'run'}" in output
    assert "Traceback" not in output
    assert "no results" not in output
    splitbed("report", tmp_path / "run")
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["tasks"]["completed"] >= 2
    assert not summary["valid"]


@pytest.mark.parametrize(
    ("command", "unset"),
    [
        ("validate highway", "XDG_CACHE_HOME"),
        pytest.param("up highway", "XDG_STATE_HOME", marks=pytest.mark.slow),
    ],
)
def test_a_home_that_cannot_be_written_gets_a_message(tmp_path, monkeypatch, command, unset):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(user_cache_path()))
    monkeypatch.delenv(unset)
    (tmp_path / "home").touch()  # Not even root can write into a file.
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    output = splitbed(*command.split(), expect=2)
    assert unset in output
    assert "Traceback" not in output
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_even_a_killed_runner_leaves_no_process(tmp_path):
    runner, children = start_until_tasks_end(tmp_path)
    runner.kill()
    runner.communicate()
    assert_gone(children)


@pytest.mark.slow
def test_a_testbed_in_the_background_takes_commands(tmp_path):
    assert "no testbed is running" in splitbed("status", expect=2)
    logged = splitbed("up", write_scenario(tmp_path), "--out", tmp_path / "run")
    try:
        assert "Prometheus" in logged
        token = directory.find(None).token
        assert token not in logged + splitbed("status") + splitbed("status", "--json")
        assert f"/#{token}" in in_a_terminal("status")
        assert "now decides partition" in splitbed("agent", "swap", "partition=fixed:layer2")
        assert "layer9" in splitbed("agent", "swap", "partition=fixed:layer9", expect=2)
        assert "to service-edge-b" in splitbed("migrate", "edge-a", "--to", "edge-b")
        splitbed("fault", "degrade", "edge-a", "edge-b", "--delay-ms", 5, "--for", 1)
        assert "fixed:layer2" in splitbed("status")
        assert json.loads(splitbed("status", "--json"))["services"][0]["node"] == "edge-b"
    finally:
        result = splitbed("down")
    assert "report.html" in result
    assert re.search(
        r"edge, 0 to \d+ s: \d+ decisions.*\npartition +fixed:layer2, from \d+ s: \d+ decisions", result
    )
    run = load_run(tmp_path / "run")
    assert check_history(run) == []
    assert "layer2" in set(run.tasks.cut)


def test_the_result_has_an_agents_first_error_and_the_agreement(tmp_path):
    (tmp_path / "flaky.py").write_text(
        "from splitbed import *\n"
        "class Flaky(PartitionAgent):\n"
        "    def decide(self, seen):\n"
        "        return PartitionDecision(cut={}['absent'] if seen.time_s == 2 else 1)\n"
    )
    options = [
        "--agent",
        f"partition={tmp_path / 'flaky.py'}",
        "--set",
        "workload.codec=int4",
        "--duration",
        5,
    ]
    said = splitbed("run", write_scenario(tmp_path), "--runtime=twin", *options, "--out", tmp_path / "run")
    assert re.search(r"flaky.py fell back on 1 of \d+ decisions. First: .*KeyError: 'absent'", said)
    assert re.search(r"agreement +([\d.]+% of the answers|not known)", said)
    assert re.search("valid +yes", said)


def test_a_process_that_an_agent_starts_ends_with_the_command(tmp_path):
    (tmp_path / "forking.py").write_text(
        "import subprocess, splitbed\n"
        f"subprocess.run('sleep 60 >/dev/null 2>&1 & echo $! > {tmp_path}/pid', shell=True)\n"
        "class Stay(splitbed.MigrationAgent):\n"
        "    def decide(self, observation): ...\n"
    )
    splitbed("validate", write_scenario(tmp_path), "--agent", f"migration={tmp_path / 'forking.py'}")
    with contextlib.suppress(psutil.NoSuchProcess):
        assert_gone([psutil.Process(int((tmp_path / "pid").read_text()))])


def test_an_error_does_not_repeat_the_token_of_a_pasted_address(monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SPLITBED_URL", f"http://127.0.0.1:{not_listening.getsockname()[1]}/#hush")
        monkeypatch.setenv("SPLITBED_TOKEN", "hush")
        output = splitbed("status", expect=1)
    assert "does not answer" in output
    assert "hush" not in output


def test_all_problems_are_named_before_anything_starts(tmp_path):
    scenario = write_scenario(tmp_path)
    scenario.write_text(scenario.read_text().replace("rate_mbps: 200", "rate_mbps: -1") + "duraton_s: 5\n")
    arguments = ["--agent", "partition=fixed:layer9", "--runtime", "metal", "--out", tmp_path / "run"]
    output = splitbed("run", scenario, *arguments, expect=2)
    for word in ("duration_s", "rate_mbps", "layer9", "metal", "scenario.yaml"):
        assert word in output
    assert "Traceback" not in output
    assert not (tmp_path / "run").exists()


def test_loading_the_model_library_starts_no_telemetry(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run([sys.executable, "-c", "import splitbed.dnn.engine"], check=True)
    assert list(tmp_path.iterdir()) == []


def test_help_and_the_light_units_do_not_import_torch():
    modules = [
        "cli.main",
        "services.controller.controller",
        "services.service.service",
        "services.agent.host",
    ]
    program = (
        f"import sys, {', '.join(f'splitbed.{name}' for name in modules)}; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
