"""A topology's routes as the table that the kernel reads. Nodes are numbered as `Scenario.nodes`."""

from functools import lru_cache
from typing import Any

import numpy as np

from splitbed.scenario.model import Scenario
from splitbed.scenario.topology import Topology


def next_links(scenario: Scenario, topology: Topology) -> Any:
    """By node and destination: the link to take, or -1. Link 2i is link i as written, 2i + 1 its reverse."""
    names, links = (node.name for node in scenario.nodes), (link.between for link in scenario.links)
    return _table(topology, tuple(names), tuple(links))


@lru_cache(maxsize=16)
def _table(topology: Topology, names: tuple[str, ...], links: tuple[tuple[str, str], ...]) -> Any:
    number = {ends[::way]: 2 * index + (way < 0) for index, ends in enumerate(links) for way in (1, -1)}
    table = np.full((len(names), len(names)), -1, dtype=np.int32)
    for row, source in enumerate(names):
        for column, target in enumerate(names):
            if source != target and (path := topology.path(source, target)):
                table[row, column] = number[source, path[1]]
    return table
