"""How large UEs' state is, and what rebuilding it from the journal costs on the network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splitbed.control.network import Conditions
from splitbed.scenario.model import Service

PAGE_BYTES = 16_384
"""State is compared, journalled and copied in pages of at most this size."""


def filler_sizes(service: Service, starting_cells: Sequence[int]) -> list[int]:
    """Each UE's bytes of the default app's filler, given the cell whose service it starts in."""
    if service.has_app:
        return [0] * len(starting_cells)
    if service.ue_state_mb is not None:
        return [round(service.ue_state_mb * 1e6)] * len(starting_cells)
    sharers = np.bincount(starting_cells)
    return [round(service.state_mb * 1e6 / sharers[cell]) for cell in starting_cells]


class JournalPath(NamedTuple):
    s_per_byte: float = 0.0
    round_trip_s: float = 0.0

    def fetch_s(self, size_bytes: float) -> float:
        return self.round_trip_s + size_bytes * self.s_per_byte


def journal_path(service: Service, node: str, conditions: Conditions, time_s: float) -> JournalPath | None:
    """From the journal to a node, at the rate of the narrowest link. None while there is no route."""
    if service.journal_node is None:
        return JournalPath()
    if (path := conditions.topology.path(service.journal_node, node)) is None:
        return None
    hops = conditions.hops(path, time_s)
    slowest = max((8e-6 / hop.rate_mbps for hop in hops), default=0.0)
    return JournalPath(slowest, 2 * sum((hop.delay_s for hop in hops), 0.0))
