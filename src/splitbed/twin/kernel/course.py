"""The ticks that the loop takes by itself: Python has worked out the UEs' places, and found them calm."""

from splitbed.twin.kernel.jit import compiled
from splitbed.twin.kernel.state import RETUNE, World


@compiled
def tick_is_next(w: World) -> bool:
    """Whether one comes before Python does. At one time, an action goes first and a frame goes last."""
    control = w.control
    if control.course_row >= control.calm_until:
        return False
    time_s = w.course[control.course_row, 0].time_s
    return time_s < control.until_s or (time_s == control.until_s and not control.skips_report)


@compiled
def is_loaded(w: World) -> bool:
    most_tasks = 0
    for cell in range(len(w.cell_nodes)):
        most_tasks = max(most_tasks, w.lines[w.control.cpu_0 + w.cell_nodes[cell]].length)
    return 0 < w.control.load_tasks <= most_tasks


@compiled
def take_tick(w: World) -> None:
    row = w.control.course_row
    for number in range(len(w.ues)):
        ue, place = w.ues[number], w.course[row, number]
        ue.present, ue.cell, ue.heard_cell = place.present, place.cell, place.heard_cell
        ue.silent_until_s, ue.distance_m, ue.gain = place.silent_until_s, place.distance_m, place.gain
        for cell in range(len(w.cell_nodes)):
            w.gain[number, cell] = w.course_gain[row, number, cell]
    w.control.course_row += 1
    w.control.orders |= RETUNE
