"""What the live framework itself costs."""

from dataclasses import dataclass, replace

from splitbed.world.links import HEADER_BYTES

# How long each role takes to start, against a worker. The others load no model and no Celery.
_START_PARTS = {"worker": 1.0, "controller": 0.9, "agent": 0.6, "net": 0.6, "service": 0.65, "redis": 0.0}


@dataclass(frozen=True)
class Overheads:
    """In real seconds. A scenario's `time_scale` makes them weigh less, as it does live."""

    hop_s: float = 0.0002
    """Each time a packet passes from one process to another."""
    dispatch_s: float = 0.0015
    """A job's way through Celery, from its service to the worker."""
    decision_s: float = 0.002
    """An offload decision's round trip through the controller and the agent."""
    record_s: float = 0.0005
    """A service recording one result."""
    migration_s: float = 0.005
    """From a switch command to the first copied byte."""
    start_s: float = 0.9
    """A worker starting after a kill. Other units take a fixed part of this, also to refill a warm pool."""
    unpaced_slowdown: float = 1.0
    """Layers' real time over their profiled time. A worker that wakes for one task finds its caches cold."""
    reconnect_s: float = 0.05
    """Units reconnecting to Redis or to a network node that has restarted."""
    rebuild_s_per_mb: float = 0.002
    """A service rebuilding a dead one's state."""
    header_bytes: int = HEADER_BYTES
    """Of each frame on a link."""

    def start_of(self, role: str) -> float:
        return self.start_s * _START_PARTS[role]

    def in_scenario_time(self, time_scale: float) -> "Overheads":
        times_s = {
            name: value for name, value in vars(self).items() if name.removesuffix("_per_mb").endswith("_s")
        }
        return replace(self, **{name: cost_s / time_scale for name, cost_s in times_s.items()})


DEFAULT_OVERHEADS = Overheads()
NO_OVERHEADS = Overheads(0, 0, 0, 0, 0, 0, 1.0, 0, 0, 0)
"""For the papers' models and for theory, which know no framework."""
