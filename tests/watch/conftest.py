import pytest
from live import harness

from splitbed.services.status import SwapRequest
from splitbed.services.transport.messages import AgentChoice

HOSTILE_NAME = "<img src=x onerror=alert(1)></title><script>alert(2)</script>"

SCENARIO = harness.TWO_CELLS | {
    "name": HOSTILE_NAME,
    "workload": {"arrivals": "external", "deadline_ms": 5000, "give_up_s": 90, "queue_limit": 3},
    # So slow that a UE which runs the whole model is soon overloaded.
    "ues": [{"count": 4, "cpus": 0.02, "position_m": [40, 0]}],
}


@pytest.fixture(scope="session")
def shared_testbed(tmp_path_factory):
    with harness.start(tmp_path_factory.mktemp("watch"), SCENARIO, monitoring=True) as testbed:
        yield testbed


@pytest.fixture
def testbed(shared_testbed):
    """Idle, whole, and sending images to the edge."""
    status = shared_testbed.wait_until(
        lambda status: (
            status.submitted == status.completed + status.failed
            and all(unit.state == "ready" for unit in status.units)
        )
    )
    if status.agents["partition"].spec != "edge":
        shared_testbed.client.swap(SwapRequest("partition", AgentChoice("edge")))
    return shared_testbed


@pytest.fixture
def hostile_name():
    return HOSTILE_NAME
