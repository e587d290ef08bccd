"""What the controller tells a service to do. Each is repeated until its effect shows."""

from msgspec import Struct

from splitbed.control.ownership import Owner
from splitbed.control.state_sizes import JournalPath
from splitbed.scenario.model import Phase, Strategy

REPEAT_S = 0.5
"""Real seconds."""


class Adopt(Struct, tag=True):
    """Build these UEs' state from the journal, or start it."""

    owners: dict[int, Owner]
    filler_bytes: dict[int, int]
    """For the default app to start with."""
    journal: JournalPath


class Migrate(Struct, tag=True):
    migration: str
    owners: dict[int, Owner]
    """As they will be afterwards."""
    strategy: Strategy
    cell: str
    """Where the UEs' tasks are held during the pause."""
    hops: int
    rate_mbps: float
    round_trip_s: float
    dwell_in: Phase | None
    """Linger in this phase, so that a fault can strike it."""


class Cancel(Struct, tag=True):
    migration: str


class Retire(Struct, tag=True):
    pass


Command = Adopt | Migrate | Cancel | Retire
