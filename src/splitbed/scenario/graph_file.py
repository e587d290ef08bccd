"""Schema of the shorthand for a network from a graph file. Loading expands it into nodes and links."""

from typing import Annotated

from pydantic import Field

from splitbed.scenario.base import FilePath, Positive, Section


class TopologyFile(Section):
    """Nodes are named by their labels, in lower case and with hyphens. The file's own attributes win."""

    file: FilePath
    """GraphML or GML, as from the Topology Zoo, SNDlib, networkx, yEd or Gephi."""
    edges: list[str] | None = None
    """The nodes that have a cell. The rest are routers. Default: all that have a position."""
    clouds: list[str] = Field(default_factory=list)
    cpus: Positive = 1.0
    cloud_cpus: Positive = 4.0
    range_m: Positive = 400
    rate_mbps: Annotated[float, Field(ge=0.01, le=100_000)] = 1_000
    delay_ms: Annotated[float, Field(ge=0, le=10_000)] | None = None
    """Of each link. Default: light's time in a straight fibre, or 2 where an end has no position."""
