"""The user-space shaper's schedule, on a clock that the test moves."""

import asyncio

import pytest
from live.harness import TWO_CELLS

from splitbed.scenario.model import Scenario
from splitbed.scenario.traces import load_traces
from splitbed.services.base.clock import Clock
from splitbed.services.network.conditions import Conditions
from splitbed.services.network.link import OutLink
from splitbed.services.transport.messages import LinkFault, View

ENDS = ("edge-a", "edge-b")


class SteppedClock(Clock):
    time_s = 0.0

    def now_s(self):
        return self.time_s

    def wall_until_s(self, time_s):
        self.next_s = time_s
        return 0.0


class FarEnd:
    backlog_bytes = 0

    def __init__(self, clock):
        self.clock, self.arrivals_ms = clock, []

    def send(self, data):
        self.arrivals_ms.append(self.clock.now_s() * 1e3)
        return True


def arrivals_ms(sizes, *faults):
    async def scene():
        scenario, clock = Scenario.model_validate(TWO_CELLS), SteppedClock(1)
        conditions, far_end = Conditions(scenario, load_traces(scenario)), FarEnd(clock)
        conditions.follow(View(link_faults=list(faults)))
        link = OutLink(*ENDS, far_end, conditions, clock)
        for size in sizes:
            link.send(bytearray(size))
        while len(far_end.arrivals_ms) < len(sizes):
            clock.time_s = clock.next_s
            await asyncio.sleep(0)
        return far_end.arrivals_ms

    return asyncio.run(scene())


def test_frames_queue_for_the_rate_and_overlap_in_the_delay():
    assert arrivals_ms([250_000, 25_000, 500_000]) == pytest.approx([11, 12, 32])


def test_a_degraded_link_takes_the_fault_s_rate_and_delay():
    assert arrivals_ms([250_000], LinkFault(ENDS, 9, False, rate_mbps=20, delay_ms=7)) == pytest.approx([107])
