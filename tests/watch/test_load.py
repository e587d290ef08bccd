"""Locust against a real testbed."""

import pytest
from watch import locusts

from splitbed.services.status import SwapRequest
from splitbed.services.transport.messages import AgentChoice

pytestmark = [pytest.mark.live, pytest.mark.slow]


def drive(testbed, folder, options):
    """Locust's statistics, once they are shown to equal the testbed's own counts."""
    before = testbed.wait_until(bool)
    stats = locusts.run(folder, f"--testbed {testbed.listing.id} {options}")
    assert stats.get("num_requests"), stats["output"]
    # The controller hears the counts four times a second, so a later report would show any stragglers.
    ended_s = testbed.wait_until(bool).time_s
    after = testbed.wait_until(
        lambda status: (
            status.time_s > ended_s + 1
            and status.completed + status.failed >= before.submitted + stats["num_requests"]
        )
    )
    assert stats["num_requests"] == after.submitted - before.submitted
    assert stats["num_failures"] == after.failed - before.failed
    return stats


@pytest.mark.parametrize("distributed", [False, True])
def test_locusts_count_equals_the_testbeds(testbed, tmp_path, distributed):
    workers = locusts.two_workers() if distributed else ""
    stats = drive(testbed, tmp_path, f"-u 4 -t 4 --shape ramp --rate-hz 2 {workers}")
    assert stats["num_failures"] < stats["num_requests"]


def test_an_overloaded_testbed_is_offered_the_same_rate_and_its_failures_count(testbed, tmp_path):
    testbed.client.swap(SwapRequest("partition", AgentChoice("local")))
    stats = drive(testbed, tmp_path, "-u 1 -t 3 --rate-hz 10 --arrivals periodic")
    # A user that waited for these answers would have sent a handful.
    assert stats["max_response_time"] > 1000
    assert stats["num_requests"] >= 28
    assert stats["num_failures"] > 0
    assert "the task failed: overload" in stats["output"]
    assert stats["exit_code"] == 1
