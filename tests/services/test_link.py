"""The user-space shaper's schedule, in virtual time."""

import pytest
from live.harness import TWO_CELLS
from virtual.machine import Machine, Process

from splitbed.control.disruptions import Disruptions, LinkFault
from splitbed.control.network import Conditions
from splitbed.scenario.model import Scenario
from splitbed.scenario.traces import load_traces
from splitbed.services.base.clock import Clock
from splitbed.services.network.link import OutLink
from splitbed.services.transport.wire import Frame, pack
from splitbed.world.links import HEADER_BYTES

ENDS = ("edge-a", "edge-b")


class FarEnd:
    backlog_bytes = 0

    def __init__(self, clock):
        self.clock, self.arrivals = clock, {}

    def send(self, data):
        frame = Frame.parse(data)
        self.arrivals[int(frame.destination)] = self.clock.now_s() * 1e3, frame.shaped_s * 1e3
        return True


def cross(frames, *faults):
    """For each (ms, bytes on the link, yields): when it arrives, and how long it says that the link took."""
    scenario, process = Scenario.model_validate(TWO_CELLS), Process(Machine(0))
    clock, conditions = Clock(1, process.time, process), Conditions(scenario, load_traces(scenario))
    clock.origin_s = 0.0
    conditions.follow(Disruptions(link_faults=list(faults)), 0.0)
    link = OutLink(*ENDS, far_end := FarEnd(clock), conditions, clock, scenario)
    for number, (at_ms, size, yields) in enumerate(frames):
        data = bytearray(pack(str(number), b"", bytes(size - HEADER_BYTES), yields))
        process.call_later(at_ms / 1e3, link.send, Frame.parse(data))
    process.machine.run_until(10)
    return zip(*(far_end.arrivals[number] for number in range(len(frames))), strict=True)


def test_frames_queue_for_the_rate_and_overlap_in_the_delay():
    arrivals_ms, shaped_ms = cross([(0, 250_000, False), (0, 25_000, False), (2, 500_000, False)])
    assert arrivals_ms == pytest.approx([11, 12, 32], abs=0.01)
    assert shaped_ms == pytest.approx([11, 12, 30], abs=0.01)


def test_a_degraded_link_takes_the_fault_s_rate_and_delay():
    arrivals_ms, _ = cross([(0, 250_000, False)], LinkFault(ENDS, 9, False, rate_mbps=20, delay_ms=7))
    assert arrivals_ms == pytest.approx([107], abs=0.01)


def test_a_task_waits_for_one_piece_of_state_however_many_are_queued():
    arrivals_ms, _ = cross([(0, 50_000, True)] * 100 + [(5, 25_000, False)])
    assert arrivals_ms[-1] == pytest.approx(3 * 2 + 1 + 1, abs=0.01)
    assert arrivals_ms[-2] == pytest.approx(100 * 2 + 1 + 1, abs=0.01)
