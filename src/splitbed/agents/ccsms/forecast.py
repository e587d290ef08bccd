"""What a cluster's tasks are predicted to cost over the next seconds, at each cell that its service may go to."""

from typing import NamedTuple

import numpy as np

from splitbed.agents.chain_costs import Chains, UeCosts, latency_price, lone_edges, miss_chance, queue_price
from splitbed.control.api import Context, Floats, Ints, MigrationObservation
from splitbed.control.cost import migration_cost
from splitbed.world.radio import MIN_RATE_BPS, rate_bps

HORIZON_S = 12.0
"""What happens this much later counts 1/e as much."""
_TIMES_S = np.arange(30.0)
_WEIGHTS_S = np.exp(-_TIMES_S / HORIZON_S)
_MOST_QUEUED = 24
_UNREACHABLE_S = 10.0
_BACKLOG_LASTS_S = 1.0
_PIECE_S = 0.002
_SWITCH_S = 0.02
_AWAY_PART = 0.5
"""Of a node's other UEs, the part that is taken to be relayed the same way as this cluster."""
_OTHERS = 1.0
_MARGIN = 0.02
_SPILL_PRICE = 1.0


class Forecast(NamedTuple):
    """Arrays have an entry for each of the cells asked about, the source first. Costs are a member's."""

    task_cost: Floats
    """Of a task now, were the service there."""
    mean_task_cost: Floats
    """The same along the cluster's present course."""
    node_load: Floats
    move_cost: Floats
    """Of the bytes and the pause."""
    others_cost: Floats
    """What the move adds to the cost of the other UEs of both nodes."""
    gain: Floats
    """Of moving now over never moving, after both those costs."""
    later_gain: Floats
    """The same for the best later moment."""
    rate_hz: float


class Forecaster:
    def __init__(self, context: Context) -> None:
        scenario = context.scenario
        self._context, self._ues, self._chains = context, UeCosts(context), Chains(context)
        self._sites = np.array([complex(*edge.position_m) for edge in scenario.edges])
        self._per_s = latency_price(scenario.cost.latency_weight)
        self._of_ue = context.mix.of_ue
        self._idle = np.zeros(len(scenario.nodes))

    def __call__(self, seen: MigrationObservation, cells: list[int]) -> Forecast:
        scenario, chains, members = self._context.scenario, self._chains, list(seen.members)
        chains.follow(seen.network or lone_edges(self._context, seen.busy_tasks, np.arange(len(seen.cpus))))
        rates_hz = self._rates_hz(seen.time_s)
        rate_hz, size = float(rates_hz[members].mean()), len(members)
        # The others are taken to be like the cluster's tasks, so each counts by the work that it brings.
        work = rates_hz * self._whole_s
        others_hz = (seen.hosted_ues[cells] - size * (np.array(cells) == seen.source)).clip(0) * (
            rate_hz * work.mean() / max(work[members].mean(), 1e-12)
        )
        hosts = self._hosts(seen, cells, np.stack([others_hz, others_hz + size * rate_hz]))
        time_s, toll, node_load, size_bytes = hosts
        without, beside = self._cost(time_s, toll, members[0])
        relay_s = self._relay_s(seen, cells, size_bytes, size * rate_hz + _AWAY_PART * others_hz)
        fading = np.exp(-_TIMES_S / _BACKLOG_LASTS_S)
        own = self._cost(time_s[1, :, None] + relay_s + seen.backlog_s[cells, None] * fading, toll[1, :, None], members[0])
        shared = _OTHERS * (others_hz * (beside - without) / size)[:, None] * _WEIGHTS_S
        total = rate_hz * own * _WEIGHTS_S + shared

        copy_s = np.where(np.array(cells) == seen.source, 0, np.minimum(seen.copy_s[cells], 1e3))
        move_cost = self._move_cost(seen, copy_s, rate_hz) + _MARGIN * total[0].sum()
        move_cost[0] = 0
        # [cell, start, second]: the part of that second in which the service is at its target.
        moved = (_TIMES_S + 1 - _TIMES_S[:, None] - copy_s[:, None, None]).clip(0, 1)
        gains = (moved @ (total[0] - total)[..., None])[..., 0] - move_cost[:, None] * _WEIGHTS_S
        return Forecast(
            task_cost=own[:, 0],
            mean_task_cost=own @ _WEIGHTS_S / _WEIGHTS_S.sum(),
            node_load=node_load,
            move_cost=move_cost,
            others_cost=(moved[:, 0] * (shared - shared[0])).sum(axis=1),
            gain=gains[:, 0],
            later_gain=gains[:, 1:].max(axis=1),
            rate_hz=rate_hz,
        )

    @property
    def _whole_s(self) -> Floats:
        return np.array([each.time_s[-1] for each in self._context.mix.profiles])[self._of_ue]

    def _rates_hz(self, time_s: float) -> Floats:
        """Under a backlog a UE is taken to send as fast as it could compute."""
        ues = self._ues
        return np.where(ues.backlog, 1 / np.maximum(ues.device_s[:, -1], 1e-3), ues.rate_hz(time_s).clip(1e-3))

    def _cost(self, time_s: Floats, toll: Floats, ue: int) -> Floats:
        missed = miss_chance(time_s, self._ues.deadline_s[ue])
        return self._per_s * time_s + toll + self._context.scenario.cost.miss_weight * missed

    def _hosts(
        self, seen: MigrationObservation, cells: list[int], rate_hz: Floats
    ) -> tuple[Floats, Floats, Floats, float]:
        """A task's time and toll at each of these [.., cell] rates, each node's load, and the bytes sent.

        An edge node takes tasks until its queue makes it dearer than the next place, which takes the rest.
        """
        scenario, ues, chains, ue = self._context.scenario, self._ues, self._chains, seen.members[0]
        workload, radio = self._of_ue[ue], scenario.radio
        signal_w = 10 ** (seen.signal_dbm.max() / 10 - 3)
        send_s = ues.bytes[ue] * 8 / max(rate_bps(radio, signal_w), MIN_RATE_BPS)
        ue_s, ue_toll = ues.device_s[ue] + send_s, ues.toll[ue]
        idle = chains.best(self._idle)
        onward_s = (idle.work_s.sum(axis=-1) + idle.send_s.sum(axis=-1) + idle.delay_s)[workload, cells]
        last = self._context.profile.last_cuts[workload]
        costs = self._per_s * (ue_s + onward_s) + ue_toll + idle.toll[workload, cells]
        cut = int(costs[:, :last].min(axis=0).argmin())

        at = workload, cells, cut
        edge = chains.best(self._idle, "edge")
        busy_tasks = seen.network.busy_tasks * _CLOUD_BUSY if seen.network else self._idle
        beyond = chains.best(busy_tasks, "edge" if chains.places == "edge" else "beyond")
        edge_s, edge_toll, link_s = edge.work_s[at][:, 0], edge.toll[at], beyond.send_s[at]
        beyond_s = (beyond.work_s[at] * (1 + busy_tasks[chains.nodes[cells]])).sum(axis=-1) + beyond.delay_s[at]
        beyond_s = np.where(beyond.work_s[at][:, 0] > 0, np.inf, beyond_s)
        local_s, local_toll = ue_s[last] - ue_s[cut], ue_toll[last] - ue_toll[cut]
        is_local = self._per_s * local_s + local_toll < self._per_s * (beyond_s + link_s.sum(-1)) + beyond.toll[at]
        link_s = link_s * ~is_local[:, None]
        other_s = np.where(is_local, local_s, beyond_s)
        other_toll = np.where(is_local, local_toll, beyond.toll[at])

        ahead = np.arange(_MOST_QUEUED + 1)
        worth_s = other_s + link_s.sum(axis=-1) + (other_toll - edge_toll) / self._per_s
        room = (worth_s // np.maximum(edge_s, 1e-9)).clip(0, _MOST_QUEUED)[:, None]
        room *= chains.places != "cloud"
        load = rate_hz * edge_s
        odds = load.clip(1e-6, 1e3)[..., None] ** ahead * (ahead <= room)
        odds /= odds.sum(axis=-1, keepdims=True)
        spilled = (odds * (ahead == room)).sum(axis=-1)
        other_s = other_s + (link_s * queue_price((rate_hz * spilled)[..., None] * link_s) ** 0.5).sum(axis=-1)
        time_s = ue_s[cut] + edge_s * (odds * (ahead < room) @ (ahead + 1)) + spilled * other_s
        toll = ue_toll[cut] + edge_toll + spilled * (other_toll - edge_toll)
        return time_s, toll, load[-1], float(ues.bytes[ue, cut])

    def _course(self, seen: MigrationObservation) -> Ints:
        """The cell at each second, if the cluster goes straight on."""
        ahead = complex(*seen.position_m) + complex(*seen.velocity_mps) * (_TIMES_S[:, None] + 0.5)
        course = np.abs(ahead - self._sites).argmin(axis=1)
        return np.where(course == seen.distance_m.argmin(), seen.cell, course) if _OWN_CELL and seen.cell >= 0 else course

    def _relay_s(self, seen: MigrationObservation, cells: list[int], size_bytes: float, rate_hz: Floats) -> Floats:
        """[cell, second]: from where the cluster will be to that cell's node, and back."""
        chains = self._chains
        passed, order = np.unique(self._course(seen), return_inverse=True)
        relay_s = np.zeros((len(cells), len(passed)))
        for row, home in enumerate(cells):
            for column, cell in enumerate(passed.tolist()):
                if ways := chains.path(cell, home):
                    send_s = size_bytes * chains.s_per_byte[ways]
                    queued_s = send_s @ queue_price(rate_hz[row] * send_s)
                    relay_s[row, column] = min(queued_s + 2 * chains.way_delay_s[ways].sum(), _UNREACHABLE_S)
                elif cell != home:
                    relay_s[row, column] = _UNREACHABLE_S
        return relay_s[:, order]

    def _move_cost(self, seen: MigrationObservation, copy_s: Floats, rate_hz: float) -> Floats:
        """A cold move pauses for the whole copy, and a live one for what tasks rewrite meanwhile."""
        scenario, size = self._context.scenario, len(seen.members)
        state_bytes, service = max(seen.state_mb * 1e6, 1), scenario.service
        rewritten = np.minimum(size * rate_hz * copy_s * service.rewrite_kb * 1e3 / state_bytes, 1)
        is_cold = service.strategy == "cold"
        pause_s = _SWITCH_S + copy_s * (1 if is_cold else rewritten**_ROUNDS)
        sent_bytes = state_bytes / size * (1 if is_cold else 1 + rewritten)
        waiting_s = rate_hz * (_PAUSE * pause_s**2 + _PIECE_S * copy_s * seen.hosted_ues[seen.source] / size)
        missed = rate_hz * np.maximum(pause_s - self._ues.deadline_s[seen.members[0]], 0)
        return self._per_s * waiting_s + scenario.cost.miss_weight * missed + migration_cost(scenario, sent_bytes)


_CLOUD_BUSY = 0.5
_OWN_CELL = False
_ROUNDS = 3
_PAUSE = 1.0
