"""Real runs on a host that cannot keep up, with an agent that cannot, and with clocks that differ."""

import os

import pytest
from live.harness import CHAIN, assert_nothing_lost, start, wait_for_results

from splitbed.errors import InputError
from splitbed.results.records import STAGES
from splitbed.results.summary import summarise
from splitbed.services.status import MoveRequest, SwapRequest
from splitbed.services.transport.messages import AgentChoice

pytestmark = [pytest.mark.live, pytest.mark.slow]

SLOW_AGENT = """
import time, splitbed
class Slow(splitbed.PartitionAgent):
    def decide(self, seen):
        time.sleep(0.35)
        return splitbed.PartitionDecision(0)
"""

# Each unit's clocks are 200 ms off one way or the other, and its date jumps by an hour every few seconds.
SKEW = """
import os, time, zlib
if unit := os.environ.get("SPLITBED_UNIT"):
    skew_s, monotonic, wall = (0.2, -0.2)[zlib.crc32(unit.encode()) % 2], time.monotonic, time.time
    time.monotonic = lambda: monotonic() + skew_s
    time.time = lambda: wall() + skew_s + 3600 * (monotonic() // 3 % 2)
"""


@pytest.fixture
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    yield
    os.sched_setaffinity(0, cores)


def test_unpaced_nodes_that_share_one_core_are_not_valid(tmp_path, one_core):
    cells = [{"name": f"edge-{n}", "role": "edge", "position_m": [1000 * n, 0]} for n in range(2)]
    ues = [{"count": 4, "position_m": [1000 * n + 10, 0]} for n in range(2)]
    crowded = CHAIN | {
        "nodes": cells,
        "links": [{"between": ["edge-0", "edge-1"]}],
        "ues": ues,
        "pace": False,
    }
    with start(tmp_path, crowded, {"workload.rate_hz": 9}) as testbed:
        testbed.wait_until(lambda status: status.time_s > 5)
        problems = summarise(testbed.finish()).invalid_because
    assert any("could not keep pace" in problem for problem in problems)
    assert any("saturated" in problem for problem in problems)


def test_a_slow_agent_is_not_valid_and_files_without_a_name_are_refused(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_AGENT)
    with start(tmp_path, changes={"agents.partition": str(tmp_path / "slow.py")}) as testbed:
        for name in ("", "..", "a\0b", "x" * 300):
            with pytest.raises(InputError, match="file's name"):
                testbed.client.swap(SwapRequest("offload", AgentChoice("none", {name: b"0"})))
        status = testbed.wait_until(lambda status: status.agents["partition"].decisions >= 4)
        problems = summarise(testbed.finish()).invalid_because
    assert status.agents["offload"].fallbacks == 0
    assert any("slow.py left" in problem and "no answer within 250 ms" in problem for problem in problems)


def test_clocks_that_differ_and_jump_do_not_reach_the_results(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(SKEW)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    with start(tmp_path, changes={"time_scale": 2}) as testbed:
        for target in ("edge-b", "edge-a"):
            wait_for_results(testbed, 6)
            testbed.client.move(MoveRequest(target, ues=[0, 1]))
        wait_for_results(testbed, 6)
        run = testbed.finish()
    assert_nothing_lost(run)
    assert run.tasks[list(STAGES)].sum(axis=1).tolist() == pytest.approx(
        run.tasks.latency_ms.tolist(), abs=0.1
    )
    # Uncorrected, the skew would move 200 ms of scenario time into or out of a stage.
    stages_ms, work_ms = run.tasks[list(STAGES)].median(), run.profile.work_s(0, run.profile.last) * 1e3 / 0.5
    assert stages_ms.edge_ms == pytest.approx(work_ms, abs=60)
    assert 0 < stages_ms.dispatch_ms < 60
    assert 0 < stages_ms.return_ms < 60
    assert 0 < stages_ms.relay_ms < 60
