import chaos
from virtual.soak import problems_of
from virtual.testbed import VirtualTestbed

from splitbed.scenario.model import Scenario


def test_a_pause_ends_with_the_supervisor_that_made_it():
    settings = chaos.scenario(1, duration_s=8, faults=0)
    settings["faults"] = [{"at_s": 1, "pause": "worker:edge-a", "for_s": 3000}]
    settings["agents"] |= {"partition": "edge", "offload": "none", "migration": "never"}
    settings["ues"] = [{"position_m": [20, 0]}]
    testbed = VirtualTestbed(Scenario.model_validate(settings), chaos.PROFILE)

    def replace_supervisor(controller):
        if controller.clock.now_s() > 4 and testbed.processes["worker-edge-a"].paused:
            testbed.replace_supervisor()

    run = testbed.run(on_tick=replace_supervisor)
    assert problems_of(run) == []
    assert 2000 < run.tasks.latency_ms.max() < 5000
