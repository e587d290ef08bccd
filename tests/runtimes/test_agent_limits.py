"""Small, bounded stand-ins for agents that print, leak or fork without end."""

import os
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest
from live.harness import TWO_CELLS, start, wait_for_results

from splitbed.errors import InputError
from splitbed.runtimes.driver.blueprint import Blueprint, Limits, Site, agent_limits, watched
from splitbed.runtimes.local.host import Processes
from splitbed.services.base.settings import UnitSpec

AGENT = UnitSpec("agent-offload", "agent")
LIMITS = Limits(memory_mib=128, processes=6, log_mb=1)
SITE = Site("local", "0", agent_limits=LIMITS, python=sys.executable, cgroups=False)
# Its parent has exited, and it has a session and an environment of its own.
DAEMON = """
import subprocess, time
subprocess.run(["sh", "-c", "sleep 60 & echo $!"], start_new_session=True, env={})
"""


def wait_for(condition):
    until_s = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < until_s
        time.sleep(0.02)
    return result


def state(pid):
    try:
        return psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        return psutil.STATUS_ZOMBIE


def wait_until_gone(*pids):
    wait_for(lambda: {state(pid) for pid in pids} == {psutil.STATUS_ZOMBIE})


@pytest.fixture
def agent(tmp_path):
    """Starts a script as the local runtime starts an agent's unit."""
    hosts = []

    def run(script, site=SITE):
        blueprint = Blueprint(watched(site, [sys.executable, "-u", "-c", script]), limits=site.agent_limits)
        (tmp_path / "work").mkdir()
        hosts.append(host := Processes(tmp_path / "work", tmp_path, lambda role: blueprint))
        host.start(AGENT)
        return host

    yield run
    for host in hosts:
        host.close()


def last_words(host):
    wait_for(lambda: not host.observed()[AGENT.name])
    return host.log(AGENT.name)


def test_a_log_stops_at_its_limit_even_across_restarts(agent):
    host = agent("print('x' * 3_000_000)")
    last_words(host)
    host.start(AGENT)
    log = last_words(host)
    assert log.count("x") == 1_000_000
    assert log.endswith("limit of 1 MB, so further output is dropped\n")


def test_memory_is_counted_over_all_of_an_agents_processes_even_beside_a_zombie(agent):
    host = agent(
        "import os, time; os.fork() or os._exit(0); os.fork(); held = b'x' * 80 * 2**20; time.sleep(9)"
    )
    assert "exceeding its limit of 128 MiB" in last_words(host)


def test_pages_that_forks_share_count_once(agent):
    script = "import os, time; held = b'x' * 60 * 2**20; os.fork(); os.fork(); time.sleep(1.5); print('done')"
    log = last_words(agent(script))
    assert "done" in log
    assert "limit" not in log


def test_too_many_processes_are_all_ended(agent):
    log = last_words(agent(DAEMON * 8 + "time.sleep(60)"))
    assert "exceeding its limit of 6 processes" in log
    wait_until_gone(*(int(line) for line in log.splitlines() if line.isdigit()))


def test_the_kernel_bounds_forks_between_the_checks(agent):
    script = "import resource; print(resource.getrlimit(resource.RLIMIT_NPROC)[0])"
    most = int(last_words(agent(script, replace(SITE, agent_limits=replace(LIMITS, threads=500)))))
    threads = sum(process.info["num_threads"] or 0 for process in psutil.process_iter(["num_threads"]))
    assert 500 < most < threads + 5000


def test_a_daemon_ends_when_its_agent_does_and_the_error_is_kept(agent):
    pid, error = last_words(agent(DAEMON + "raise SystemExit('broken')")).split()
    assert error == "broken"
    wait_until_gone(int(pid))


def test_faults_reach_all_of_an_agents_processes(agent):
    host = agent(DAEMON + "time.sleep(60)")
    pid = int(wait_for(lambda: host.log(AGENT.name)))
    host.pause(AGENT.name)
    wait_for(lambda: state(pid) == psutil.STATUS_STOPPED)
    host.resume(AGENT.name)
    wait_for(lambda: state(pid) == psutil.STATUS_SLEEPING)
    host.pause(AGENT.name)
    host.kill(AGENT.name)
    wait_until_gone(pid)


def test_a_command_spares_the_children_that_its_shell_left_it():
    script = f"""
from splitbed.runtimes.driver.orphans import leaving_no_process
with leaving_no_process():
    exec({DAEMON!r})
"""
    shell = ["sh", "-c", 'sleep 60 >&- & echo $!; exec "$0" -c "$1"', sys.executable, script]
    helper, daemon = map(int, subprocess.run(shell, stdout=subprocess.PIPE, check=True).stdout.split())
    wait_until_gone(daemon)
    assert state(helper) == psutil.STATUS_SLEEPING
    psutil.Process(helper).kill()


@pytest.mark.parametrize("given", ["2G", "-1", "1.5", "64"])
def test_a_wrong_memory_limit_is_named(given, monkeypatch):
    monkeypatch.setenv("SPLITBED_AGENT_MEMORY_MIB", given)
    with pytest.raises(InputError, match=f"SPLITBED_AGENT_MEMORY_MIB={given}: give a whole number"):
        agent_limits()


UNRULY = """\
import os, subprocess

import torch

from splitbed import make_agent, PartitionAgent


class Unruly(PartitionAgent):
    inner = None

    def decide(self, observation):
        if self.inner is None:
            self.inner = make_agent("partition", "edge", self.context.scenario, self.context.profile)
            print("daemon", subprocess.Popen(["sleep", "100"], start_new_session=True).pid, flush=True)
            print("x" * int(torch.tensor(12_000_000)), flush=True)
        return self.inner.decide(observation)
"""


@pytest.mark.live
@pytest.mark.slow
def test_an_unruly_agent_with_torch_decides_within_its_limits_and_leaves_nothing(tmp_path):
    (tmp_path / "unruly.py").write_text(UNRULY)
    agents = TWO_CELLS["agents"] | {"partition": "unruly.py:Unruly", "timeout_ms": 5000}
    log = tmp_path / "run/logs/agent-partition.log"
    with start(tmp_path, TWO_CELLS | {"agents": agents}) as testbed:
        wait_for_results(testbed)
        testbed.wait_until(lambda s: s.agents["partition"].decisions > s.agents["partition"].fallbacks)
        pid = int(log.read_text().partition("daemon ")[2].split()[0])
        assert os.getsid(pid) == pid
    assert 10_000_000 < log.stat().st_size < 10_001_000
    wait_until_gone(pid)


@pytest.mark.slow
def test_a_daemon_does_not_outlive_a_killed_runner(tmp_path):
    (tmp_path / "work").mkdir()
    command = watched(SITE, [sys.executable, "-c", DAEMON + "time.sleep(60)"])
    script = f"""
import pathlib, time
from splitbed.runtimes.local.host import Blueprint, Processes, UnitSpec
host = Processes(pathlib.Path("work"), pathlib.Path(), lambda role: Blueprint({command!r}))
host.start(UnitSpec("agent", "agent"))
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as runner:
        log = tmp_path / "agent.log"
        pid = int(wait_for(lambda: log.exists() and log.read_text()))
        runner.kill()
    wait_until_gone(pid)
    wait_for(lambda: not (tmp_path / "work").exists())
