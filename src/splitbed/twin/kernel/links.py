"""The links: each direction is a first-in, first-out queue that stores and forwards, plus a delay."""

from splitbed.control.rules import UNREACHABLE_DELAY_S
from splitbed.twin.kernel.jit import compiled
from splitbed.twin.kernel.state import MESSAGE, NEEDS_TRACE, World
from splitbed.twin.kernel.tasks import lose, new_task, wake_at


@compiled
def post(w: World, token: int, ends: tuple[int, int], sizes: tuple[float, float], time_s: float) -> None:
    """Send a migration's bytes in pieces, so that tasks get their turns on the links in between.

    `sizes` are the bytes in all and the bytes of a piece.
    """
    index = new_task(w)
    piece = w.tasks[index]
    piece.step, piece.number, piece.link = MESSAGE, token, -1
    piece.at, piece.to = ends
    piece.bytes = min(sizes) if piece.at != piece.to else sizes[0]
    piece.more_bytes = sizes[0] - piece.bytes
    piece.last_piece = piece.more_bytes == 0
    wake_at(w, index, time_s)


@compiled
def cross(w: World, index: int, sent_s: float) -> None:
    """The task's last bit enters its link at `sent_s`."""
    task = w.tasks[index]
    link = w.links[task.link]
    link.free_s = sent_s
    if task.more_bytes > 0:
        post(w, task.number, (task.at, task.to), (task.more_bytes, task.bytes), sent_s)
        task.more_bytes = 0.0
    task.at = link.to
    wake_at(w, index, sent_s + link.delay_s + w.control.hop_s)


@compiled
def forward(w: World, index: int) -> None:
    control, task = w.control, w.tasks[index]
    task.link = w.routes[task.at, task.to]
    if task.link < 0:
        lose(w, index)
        return
    link = w.links[task.link]
    start_s = max(control.now_s, link.free_s)
    if link.traced:
        control.pause, control.subject, control.sent_s = NEEDS_TRACE, index, start_s
    else:
        cross(w, index, start_s + 8 * task.bytes / link.rate_bps)


@compiled
def path_cost(w: World, source: int, target: int) -> tuple[float, float]:
    """Seconds a byte and the delay of the route between two nodes, on idle links."""
    s_per_byte = delay_s = 0.0
    while source != target:
        if w.routes[source, target] < 0:
            return 0.0, UNREACHABLE_DELAY_S
        link = w.links[w.routes[source, target]]
        s_per_byte += 8 / link.rate_bps
        delay_s += link.delay_s
        source = link.to
    return s_per_byte, delay_s
