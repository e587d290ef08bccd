"""What can happen to a task anywhere: it is made, timed, held, lost or ended."""

from typing import Any

from splitbed.twin.kernel.jit import compiled
from splitbed.twin.kernel.queues import append, arm, pop, prepend
from splitbed.twin.kernel.state import (
    COMPLETED,
    DEAD,
    DRAINED,
    GAVE_UP,
    LOST,
    NO_TASK,
    NOTICE,
    PIECE,
    REACHED,
    UNUSED,
    World,
)
from splitbed.world import draws


@compiled
def new_task(w: World) -> int:
    control = w.control
    free = w.lines[control.free_line]
    if free.length:
        index = pop(w.tasks, free)
    else:
        control.tasks_used += 1
        index = control.tasks_used
    w.tasks[index] = w.tasks[NO_TASK]
    return index


@compiled
def bytes_at(w: World, task: Any, cut: int) -> float:
    """The draw is the one that picks the task's image, so the size is that image's or a near one's."""
    ue = w.ues[task.ue]
    at = w.cuts[ue.cuts_0 + cut]
    along = (
        (task.draw % ue.images + 0.5) / ue.images
        if ue.in_order
        else draws.uniform(ue.key, draws.IMAGE, task.draw)
    )
    place = int(along * at.ratio_count)
    return task.size * at.bytes * at.size_ratios[place]


@compiled
def discard(w: World, index: int) -> None:
    w.tasks[index].step = UNUSED
    prepend(w.tasks, w.lines[w.control.free_line], index)


@compiled
def wake_at(w: World, index: int, time_s: float) -> None:
    arm(w.control, w.heap, w.places, w.control.task_0 + index, time_s)


@compiled
def lap(control: Any, task: Any, stage: int) -> None:
    """Book the time since the last lap to a stage, so that the stages add up to the latency."""
    task.stage_s[stage] += control.now_s - task.mark_s
    task.mark_s = control.now_s


@compiled
def overdue(control: Any, task: Any) -> bool:
    return control.now_s >= task.submitted_s + task.give_up_s


@compiled
def _answered(control: Any, ue: Any, task: Any) -> None:
    """Python hears when the last of the tasks that were sent before a hold has ended."""
    if task.sent_in:
        ue.unanswered -= 1
        if task.sent_in <= ue.holds:
            ue.draining -= 1
            if ue.draining == 0 and control.pause == REACHED:
                control.pause, control.subject = DRAINED, task.ue


@compiled
def end(w: World, index: int, outcome: int) -> None:
    control, task = w.control, w.tasks[index]
    ue = w.ues[task.ue]
    latency_s = min(control.now_s - task.submitted_s, task.give_up_s)
    task.outcome = GAVE_UP if overdue(control, task) else outcome
    if task.outcome == COMPLETED:
        ue.completed += 1
        ue.missed += latency_s > task.deadline_s
        second = w.cuts[ue.cuts_0 + task.second_cut].agreement if task.second_cut > task.cut else 1.0
        ue.errors += 1 - w.cuts[ue.cuts_0 + task.cut].agreement * second
        ue.server_energy_j += task.server_energy_j
    else:
        task.server_energy_j = 0.0
        ue.errors += 1
        ue.failed += 1
        ue.failed_s += control.now_s - task.submitted_s
        ue.missed += 1
    _answered(control, ue, task)
    ue.closed_s += control.now_s
    control.open_tasks -= 1
    if control.keeps_records:
        w.ended[control.ended] = task
        control.ended += 1
    discard(w, index)


@compiled
def lose(w: World, index: int) -> None:
    """It waits for its cell to hear of the loss, or else to give up. A copy that loses a piece is broken."""
    task = w.tasks[index]
    if task.step >= NOTICE:
        if task.step == PIECE and w.ues[task.ue].copy_token == task.number:
            w.ues[task.ue].copy_token = 0
        discard(w, index)
        return
    task.step, task.link = LOST, -1
    wake_at(w, index, max(w.control.now_s, task.submitted_s + task.give_up_s))


@compiled
def stop(w: World, index: int, health: int) -> None:
    """The task has met a unit that is not up. If that is only paused, it waits for a RELEASE."""
    if health == DEAD:
        lose(w, index)
    else:
        w.tasks[index].held = True
        append(w.tasks, w.lines[w.control.held_line], index)
