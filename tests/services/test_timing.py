"""Timers and the side thread, on the loop that units run."""

import asyncio
import math
import threading
import time
from random import Random

import pytest
import uvloop

from splitbed.services.base.clock import Alarm, Clock, ClockOffset
from splitbed.services.base.threads import SideThread
from splitbed.services.base.timers import Timers


def new_clock(time_scale):
    return Clock(time_scale, time.monotonic, Timers(asyncio.get_running_loop()))


def test_timers_ring_in_order_and_never_early():
    async def scene():
        rung, start_s, clock = [], time.monotonic(), new_clock(2)
        for delay_s in (0.0504, 1e300, -1, 0.0251):
            clock.timers.call_later(
                delay_s, lambda due_s=delay_s: rung.append((due_s, time.monotonic() - start_s))
            )
        clock.timers.cancel(clock.timers.call_later(0, lambda: rung.append("cancelled")))
        await clock.sleep_until(0.03)
        return rung

    rung = uvloop.run(scene())
    assert [due_s for due_s, _ in rung] == [-1, 0.0251, 0.0504]
    assert all(after_s >= due_s for due_s, after_s in rung)


@pytest.mark.parametrize(
    ("times_s", "rings"), [([100, 0.001], 1), ([0.001, 0.002], 1), ([0.001, math.inf], 0)]
)
def test_an_alarm_keeps_only_its_last_time(times_s, rings):
    async def scene():
        rung, clock = [], new_clock(1)
        alarm = Alarm(clock, lambda: rung.append(True))
        for time_s in times_s:
            alarm.set(time_s)
        await clock.sleep_until(0.01)
        alarm.set(math.inf)
        return len(rung)

    assert uvloop.run(scene()) == rings


def test_an_alarm_that_is_always_due_lets_other_work_run():
    async def scene():
        rung = []

        def ring():
            rung.append(True)
            alarm.set(-1 if len(rung) < 1000 else math.inf)

        alarm = Alarm(new_clock(1), ring)
        ring()
        while len(rung) < 2:
            await asyncio.sleep(0)
        return len(rung)

    assert uvloop.run(scene()) < 10


def test_a_side_thread_outlives_a_failure_and_a_caller_that_gave_up():
    async def scene():
        complaints = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: complaints.append(context))
        thread = SideThread(gives_way=True)
        thread.run(time.sleep, 0.01).cancel()
        with pytest.raises(ZeroDivisionError):
            await thread.run(divmod, 1, 0)
        last = thread.run(threading.current_thread)
        thread.close()
        return await last, complaints

    used, complaints = uvloop.run(scene())
    used.join(10)
    assert not used.is_alive()
    assert complaints == []


def measured_offset(true_s, offset=None, from_s=0):
    random, offset = Random(0), offset or ClockOffset()
    for asked_s in range(from_s, from_s + 20, 2):
        there_s, back_s = random.uniform(1e-4, 0.02), random.uniform(1e-4, 0.002)
        offset.add(asked_s, asked_s + there_s + true_s, asked_s + there_s + back_s)
    return offset


def test_a_clock_s_offset_is_found_and_is_exactly_zero_on_one_host():
    assert measured_offset(0).value_s == 0
    assert measured_offset(-86_400.2).value_s == pytest.approx(-86_400.2, abs=0.003)
    after_a_suspend = measured_offset(5, measured_offset(0.2), from_s=20)
    assert after_a_suspend.value_s == pytest.approx(5, abs=0.003)
