"""The cluster-head protocol of CCSMS, which decides when and with whom a UE's service moves.

Cao, Yu and Xue, Scientific Reports 14 (2024), doi 10.1038/s41598-024-58048-0. docs/clusters.md lists the
mechanisms and says how the paper's gaps are filled.
"""

from splitbed.control.clusters.forecast import Course
from splitbed.control.clusters.protocol import ClusterProtocol
from splitbed.control.clusters.roster import ClusterInfo, Event, Mechanism, Move

__all__ = ["ClusterInfo", "ClusterProtocol", "Course", "Event", "Mechanism", "Move"]
