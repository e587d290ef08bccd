"""All the nodes that an edge node can send a task to, with the way to each."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splitbed.control.network import Hop
from splitbed.scenario.topology import Topology

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Reach:
    """Arrays have an entry for each of `nodes`. Observations share them, so they are read-only."""

    nodes: tuple[str, ...]
    """Those whose worker is ready. The chain comes first, so a place in it is a place here."""
    is_cloud: NDArray[np.bool_]
    cpus: Floats
    busy_tasks: Ints
    paths: tuple[tuple[str, ...], ...]
    """From the edge node to each, both ends included."""
    s_per_byte: Floats
    """Along that path. Each hop takes a whole tensor before it passes it on."""
    delay_s: Floats
    """One way."""
    narrowest_mbps: Floats
    cloud_s_per_byte: tuple[Floats, ...]
    cloud_delay_s: tuple[Floats, ...]
    """For each cloud in turn: from each node on to it."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reach) and repr(vars(self)) == repr(vars(other))

    @classmethod
    def of_chain(
        cls,
        chain: tuple[str, ...],
        has_cloud: bool,
        cpus: Floats,
        busy: Ints,
        rate_mbps: Floats,
        delay_s: Floats,
    ) -> "Reach":
        s_per_byte, delay_s = (
            np.append(0.0, np.cumsum(by_link)) for by_link in (8e-6 / np.maximum(rate_mbps, 1e-6), delay_s)
        )
        return cls(
            nodes=chain,
            is_cloud=np.arange(len(chain)) >= len(chain) - has_cloud,
            cpus=cpus,
            busy_tasks=busy,
            paths=tuple(chain[: place + 1] for place in range(len(chain))),
            s_per_byte=s_per_byte,
            delay_s=delay_s,
            narrowest_mbps=np.minimum.accumulate(np.append(np.inf, rate_mbps)),
            cloud_s_per_byte=(s_per_byte[-1] - s_per_byte,) * has_cloud,
            cloud_delay_s=(delay_s[-1] - delay_s,) * has_cloud,
        )

    @property
    def chain_length(self) -> int:
        """Of the edge node's path to its nearest cloud. 1 if a cloud does not end it."""
        length = 1
        while length < len(self.nodes) and self.paths[length] == self.nodes[: length + 1]:
            length += 1
            if self.is_cloud[length - 1]:
                return length
        return 1

    @property
    def clouds(self) -> Ints:
        """Their places in `nodes`."""
        return np.flatnonzero(self.is_cloud)


def nodes_in_reach(topology: Topology, node: str, unready: Collection[str]) -> tuple[list[str], int]:
    """The chain first, and its length. It ends before the first node whose worker is not ready."""
    chain = [node, *takewhile(lambda other: other not in unready, topology.chain(node)[1:])]
    others = (other for other in topology.reachable(node) if other not in chain and other not in unready)
    return [*chain, *others], len(chain)


def way_fields(
    nodes: Sequence[str], is_cloud: Callable[[str], bool], topology: Topology, hop: Callable[[str, str], Hop]
) -> dict[str, Any]:
    """The fields of a `Reach` that only the network changes. The first node is the edge node."""

    def along(source: str, target: str) -> tuple[float, float, float]:
        hops = [hop(*ends) for ends in pairwise(topology.path(source, target) or ())]
        narrowest_mbps = min((hop.rate_mbps for hop in hops), default=np.inf)
        return sum(8e-6 / hop.rate_mbps for hop in hops), sum(hop.delay_s for hop in hops), narrowest_mbps

    def table(ways: list[tuple[str, str]]) -> Any:
        return fixed(np.array([along(*ends) for ends in ways], float).T.copy())

    outward = table([(nodes[0], node) for node in nodes])
    onward = [table([(node, cloud) for node in nodes]) for cloud in nodes if is_cloud(cloud)]
    return {
        "nodes": tuple(nodes),
        "is_cloud": fixed(np.array([is_cloud(node) for node in nodes])),
        "paths": tuple(tuple(topology.path(nodes[0], node) or ()) for node in nodes),
        "s_per_byte": outward[0],
        "delay_s": outward[1],
        "narrowest_mbps": outward[2],
        "cloud_s_per_byte": tuple(each[0] for each in onward),
        "cloud_delay_s": tuple(each[1] for each in onward),
    }


def fixed(array: Any) -> Any:
    array.flags.writeable = False
    return array
