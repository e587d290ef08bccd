import json

import httpx
import pytest
from live.harness import CHAIN, assert_nothing_lost, events, start, wait_for_results

from splitbed.dnn.engine import Engine
from splitbed.dnn.workload import workload_samples
from splitbed.errors import InputError
from splitbed.results.history import check_history
from splitbed.results.records import STAGES
from splitbed.runtimes.driver.client import ControlClient
from splitbed.runtimes.driver.swapping import swap_request

pytestmark = pytest.mark.live

AGENTS = """
import os, time
import splitbed

class Everywhere(splitbed.OffloadAgent):
    def decide(self, seen):
        rng, last = self.context.rng, self.context.profile.last
        return splitbed.OffloadDecision(rng.integers(seen.first_cut, last + 1), rng.integers(2))

class Quarter(splitbed.OffloadAgent):
    def decide(self, seen):
        return splitbed.OffloadDecision(self.context.profile.last, node=1, share=0.25)

class Hangs(splitbed.OffloadAgent):
    def decide(self, seen):
        time.sleep(3600)

class Raises(splitbed.OffloadAgent):
    def decide(self, seen):
        raise RuntimeError("no idea")

class Nonsense(splitbed.OffloadAgent):
    def decide(self, seen):
        return splitbed.OffloadDecision(second_cut=10**6)

class Dies(splitbed.PartitionAgent):
    def decide(self, seen):
        os._exit(1)
"""


@pytest.fixture
def agents(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(AGENTS)
    return path


def test_raw_tensors_give_the_unsplit_prediction_wherever_the_model_is_cut(tmp_path, agents):
    changes = {
        "workload.codec": "raw",
        "workload.rate_hz": 5,
        "radio.frame_s": 0.1,
        "agents.partition": "random",
        "agents.offload": f"{agents}:Everywhere",
    }
    with start(tmp_path, CHAIN, changes) as testbed:
        wait_for_results(testbed, 60)
        run = testbed.finish()

    assert_nothing_lost(run)
    engine, tasks = Engine(run.scenario.workload), run.tasks
    unsplit = {
        sample.name: engine.front(engine.load(sample.path.read_bytes()), engine.last)
        for sample in workload_samples(run.scenario.workload)
    }
    assert set(tasks.image) == set(unsplit)
    assert list(tasks.prediction) == [unsplit[image] for image in tasks.image]
    assert tasks.cut.nunique() >= 6
    assert {"edge", "hop", "cloud"} <= set(tasks.node)
    assert list(tasks[list(STAGES)].sum(axis=1)) == pytest.approx(list(tasks.latency_ms), abs=0.1)
    assert (tasks.energy_j > 0).all()


def test_agents_are_swapped_and_may_fail_in_any_way_without_losing_a_task(tmp_path, agents):
    with start(tmp_path, CHAIN, {"workload.rate_hz": 3}) as testbed:

        def swap(slot, spec):
            testbed.client.swap(swap_request(slot, spec, sees_our_files=False))

        with pytest.raises(InputError, match="for the partition slot"):
            swap("offload", "greedy")
        for name in ("Raises", "Nonsense", "Hangs", "Quarter"):
            swap("offload", f"{agents}:{name}")
            wait_for_results(testbed, 6)
        swap("partition", f"{agents}:Dies")
        testbed.wait_until(lambda status: status.agents["partition"].fallbacks >= 2)
        wait_for_results(testbed)

        stranger = ControlClient(testbed.listing.url, "guess")
        with pytest.raises(InputError, match="refuses this token"):
            stranger.stop()
        assert httpx.post(f"{testbed.listing.addresses['Gateway']}/tasks?ue=0").status_code == 401
        for target in httpx.get(f"{testbed.listing.url}/targets").json():
            if target["labels"]["role"] != "agent":
                assert httpx.get(f"http://{target['targets'][0]}/healthz").status_code == 200
        run = testbed.finish()

    assert_nothing_lost(run)
    causes = events(run, "fallback").query("subject == 'offload'").detail
    assert {"raised", "invalid", "late"} <= set(causes.str.partition(":")[0])
    assert causes.str.contains("no idea").any()
    assert len(events(run, "swap")) == 5
    # A quarter of half a core makes the whole model take at least eight times its profiled time.
    shared = run.tasks[run.tasks.node == "hop"]
    assert len(shared) >= 4
    assert shared.router_ms.min() >= 8 * run.profile.work_s(0, run.profile.last) * 1e3 - 0.1


def test_overload_fails_tasks_with_a_reason_and_the_run_is_not_valid(tmp_path):
    changes = {"workload.rate_hz": 100, "workload.queue_limit": 8, "nodes.0.cpus": 50, "ues.0.cpus": 50}
    with start(tmp_path, CHAIN | {"nodes": CHAIN["nodes"][:1], "links": []}, changes) as testbed:
        testbed.wait_until(lambda status: status.failed > 20 and status.completed > 20)
        run = testbed.finish()
    assert set(run.tasks[run.tasks.status == "failed"].reason) == {"overload"}
    summary = json.loads((run.path / "summary.json").read_text())
    assert summary["valid"] is False
    assert "time_scale" in summary["invalid_because"][0]
    assert check_history(run) == []
