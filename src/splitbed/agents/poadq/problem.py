"""The paper's delay model (its equations 1 to 7), for many batches at once.

Every task of a batch holds 1/K of each link, and a hop forwards only whole messages. Live problems add what
the paper leaves out: propagation, tasks already on a node, codec time, and finishing before the cloud.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from splitbed.control.api import Bools, Floats, Ints, OffloadObservation
from splitbed.world.profile import Profile

# Live CPU shares are as good as continuous: the slowest node is divided into this many blocks.
_LIVE_BLOCKS = 100_000


@dataclass(frozen=True)
class Problem:
    """Axis 0 of every array is the batch. Work and speed share a unit: FLOP or core-seconds.

    Nodes are those before the cloud, and link j leaves node j. Cut 0 sends the batch on as it came.
    """

    tasks: Ints
    block: Floats
    """The least speed that a task can be given, the paper's f_min."""
    cloud_speed: Floats
    cloud_busy: Floats
    speed: Floats
    """By node, as are the next three."""
    busy: Floats
    s_per_byte: Floats
    delay_s: Floats
    front: Floats
    """Work on the node. By cut, as are the next three."""
    back: Floats
    """Work in the cloud. Where there is none, nothing travels beyond the node."""
    bytes: Floats
    allowed: Bools

    @cached_property
    def travel_s(self) -> Floats:
        """[batch, cut, node]: one task's time on links, the answer's way back included."""
        tasks = self.tasks[:, None, None]

        def before_and_after(by_link: Floats) -> tuple[Floats, Floats]:
            before = by_link.cumsum(axis=1) - by_link
            return before[:, None], (by_link.sum(axis=1, keepdims=True) - before)[:, None]

        s_per_byte_to, s_per_byte_on = before_and_after(self.s_per_byte)
        delay_to_s, delay_on_s = before_and_after(self.delay_s)
        to_node_s = tasks * self.bytes[:, :1, None] * s_per_byte_to + 2 * delay_to_s
        to_cloud_s = tasks * self.bytes[:, :, None] * s_per_byte_on + 2 * delay_on_s
        return to_node_s + to_cloud_s * (self.back > 0)[:, :, None]

    @cached_property
    def compute_s(self) -> Floats:
        """[batch, cut, node]: one task's time on an idle node."""
        return self.front[:, :, None] / self.speed[:, None]

    @cached_property
    def cloud_s(self) -> Floats:
        """[batch, cut]: one task's mean time in the cloud."""
        slowness = _total_slowness(self.cloud_speed, self.block, self.tasks) / self.tasks
        return self.back * (slowness + self.cloud_busy / self.cloud_speed)[:, None]

    def delay(self, loads: Ints) -> Floats:
        """[batch, cut]: mean seconds a task, given the tasks on each node. Infinite where not allowed."""
        slowness = _total_slowness(self.speed[:, None], self.block[:, None, None], loads)
        slowness = (slowness + loads * (self.busy / self.speed)[:, None]).sum(axis=2)
        # A cut with no front part asks nothing of the nodes, however few blocks they have.
        on_nodes_s = self.front * np.where(self.front > 0, slowness, 0)
        mean_s = ((loads * self.travel_s).sum(axis=2) + on_nodes_s) / self.tasks[:, None] + self.cloud_s
        return np.where(self.allowed, mean_s, np.inf)

    def only(self, cut: Ints) -> Self:
        """The same problem with two cuts: cut 0, whose bytes arrive, and each batch's given one."""
        kept = np.stack([np.zeros_like(cut), cut], axis=1)
        by_cut = ("front", "back", "bytes", "allowed")
        return replace(self, **{name: np.take_along_axis(getattr(self, name), kept, 1) for name in by_cut})

    @classmethod
    def stacked(cls, problems: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(one, key.name) for one in problems]) for key in fields(cls)))


@dataclass(frozen=True)
class PricedProblem(Problem):
    """Where more than time costs, the rest counts as so many seconds on the way. SORA is still optimal."""

    toll_s: Floats
    """[batch, cut, node]"""

    @cached_property
    def travel_s(self) -> Floats:
        return super().travel_s + self.toll_s

    def only(self, cut: Ints) -> Self:
        kept = np.stack([np.zeros_like(cut), cut], axis=1)[..., None]
        return replace(super().only(cut), toll_s=np.take_along_axis(self.toll_s, kept, 1))


def shares(speed: float, block: float, tasks: int) -> Floats:
    """The paper's NONPRA: equal numbers of blocks, and one more for the first few. Fractions of `speed`."""
    each, extra = divmod(speed // block, tasks)
    return (each + (np.arange(tasks) < extra)) * block / speed


def _total_slowness(speed: Floats, block: Floats, tasks: Ints) -> Floats:
    """The sum of 1 / (a task's speed) under `shares`. Infinite if a task would get nothing."""
    blocks = np.floor(speed / block)
    each = np.floor(blocks / np.maximum(tasks, 1))
    extra = np.where(tasks > 0, blocks - each * tasks, 0)
    total = ((tasks - extra) / np.maximum(each, 1) + extra / (each + 1)) / block
    return np.where((each == 0) & (tasks > 0), np.inf, total)


def live_problem(observation: OffloadObservation, profile: Profile, cloud: Profile | None = None) -> Problem:
    """One batch, whose cut i is the profile's cut `first_cut + i`. `cloud` has the cloud's own times."""
    first, nodes = observation.first_cut, len(observation.chain) - observation.has_cloud
    done_s, encode_s, decode_s = profile.time_s[first:], profile.encode_s[first:], profile.decode_s[first:]
    front = decode_s[0] + done_s - done_s[0] + encode_s
    cloud = cloud or profile
    back = cloud.decode_s[first:] + cloud.time_s[-1] - cloud.time_s[first:] + cloud.encode_s[-1]
    front[0] = back[-1] = 0
    allowed = np.full(len(front), observation.has_cloud)
    allowed[-1] = True
    s_per_byte, delay_s = np.zeros((2, nodes))
    # A link that carries nothing for now counts as 1 bit/s, which keeps every figure finite.
    s_per_byte[: len(observation.rate_mbps)] = 8e-6 / np.maximum(observation.rate_mbps, 1e-6)
    delay_s[: len(observation.delay_s)] = observation.delay_s
    return Problem(
        tasks=np.array([observation.batch_size]),
        block=observation.cpus.min(keepdims=True) / _LIVE_BLOCKS,
        cloud_speed=observation.cpus[-1:],
        cloud_busy=observation.busy_tasks[-1:].astype(float),
        speed=observation.cpus[None, :nodes],
        busy=observation.busy_tasks[None, :nodes].astype(float),
        s_per_byte=s_per_byte[None],
        delay_s=delay_s[None],
        front=front[None],
        back=back[None],
        bytes=profile.bytes[None, first:],
        allowed=allowed[None],
    )
