"""Transmissions. Those whose rates depend on each other form a group, with one line and one timer.

Under `sinr` a group is a channel. Under `shared` it is one channel of one cell.
"""

import math
from typing import Any

from splitbed.twin.kernel.jit import compiled
from splitbed.twin.kernel.queues import append, arm, disarm, remove
from splitbed.twin.kernel.series import time_in, total_in
from splitbed.twin.kernel.state import NO_TASK, World
from splitbed.world.radio import MIN_RATE_BPS, shared_rate_bps, sinr_rate_bps


@compiled
def group_of(control: Any, task: Any) -> int:
    return control.air_0 + task.channel + control.shared_radio * control.channels * task.cell


@compiled
def send_until_now(control: Any, tasks: Any, line: Any) -> None:
    elapsed_s, line.since_s = control.now_s - line.since_s, control.now_s
    index = line.head
    while index:
        task = tasks[index]
        task.bits_left = max(0.0, task.bits_left - task.rate_bps * elapsed_s)
        index = task.next


@compiled
def _be_heard(w: World, task: Any, power_w: float) -> None:
    if not w.control.shared_radio:
        for cell in range(len(w.cell_nodes)):
            w.heard_w[task.channel, cell] += power_w * w.gain[task.ue, cell]


@compiled
def join(w: World, index: int) -> int:
    """Put a task on the air with its UE's cell and power, and return the group that must be shared out."""
    task = w.tasks[index]
    task.cell, task.power_w = w.ues[task.ue].cell, w.ues[task.ue].power_w
    group = group_of(w.control, task)
    if w.lines[group].since_s < w.control.now_s:
        send_until_now(w.control, w.tasks, w.lines[group])
    append(w.tasks, w.lines[group], index)
    _be_heard(w, task, task.power_w)
    return group


@compiled
def take_finished(w: World, group: int) -> int:
    """Remove the task that the group's timer rang for."""
    line = w.lines[group]
    index = line.first_to_end
    send_until_now(w.control, w.tasks, line)
    remove(w.tasks, line, index)
    _be_heard(w, w.tasks[index], -w.tasks[index].power_w)
    return index


@compiled
def share_out(w: World, group: int) -> None:
    """Give each sender of a group its rate, and set the timer for the first to finish."""
    control, line = w.control, w.lines[group]
    soonest_s, index = math.inf, line.head
    while index:
        task = w.tasks[index]
        signal_w = task.power_w * w.gain[task.ue, task.cell]
        if control.shared_radio:
            rate_bps = shared_rate_bps(control.bandwidth_hz, signal_w, line.length, control.noise_w_per_hz)
        else:
            others_w = max(0.0, w.heard_w[task.channel, task.cell] - signal_w)
            rate_bps = sinr_rate_bps(control.bandwidth_hz, signal_w, others_w, control.noise_w)
        task.rate_bps = max(rate_bps, MIN_RATE_BPS)
        if task.bits_left / task.rate_bps < soonest_s:
            soonest_s, line.first_to_end = task.bits_left / task.rate_bps, index
        index = task.next
    if line.length:
        arm(control, w.heap, w.places, group, control.now_s + soonest_s)
    else:
        disarm(control, w.heap, w.places, group)


@compiled
def start_on_trace(w: World, task: Any) -> float:
    """Returns when it will have been sent. Its `due` is the trace's total of bits by then."""
    ue = w.ues[task.ue]
    task.cell, task.on_trace = ue.cell, True
    task.due = (
        total_in(w.series, ue.uplink_0, ue.uplink_n, w.control.now_s + ue.uplink_ahead_s) + task.bits_left
    )
    return max(w.control.now_s, time_in(w.series, ue.uplink_0, ue.uplink_n, task.due) - ue.uplink_ahead_s)


@compiled
def follow_trace(w: World, task: Any) -> None:
    if task.on_trace:
        ue = w.ues[task.ue]
        sent = total_in(w.series, ue.uplink_0, ue.uplink_n, w.control.now_s + ue.uplink_ahead_s)
        task.bits_left = max(0.0, task.due - sent)


@compiled
def clear(w: World) -> None:
    """Take every task off the air, keeping the bits it has left."""
    for group in range(w.control.air_0, w.control.cpu_0):
        line = w.lines[group]
        send_until_now(w.control, w.tasks, line)
        line.head, line.length = NO_TASK, 0
    for channel in range(w.control.channels):
        for cell in range(len(w.cell_nodes)):
            w.heard_w[channel, cell] = 0.0
