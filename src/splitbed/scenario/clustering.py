"""Schema of the cluster protocol's settings."""

from typing import Annotated, Literal

from pydantic import Field

from splitbed.scenario.base import Fraction, NonNegative, Positive, Section

Slots = Annotated[int, Field(ge=1, le=10_000)]


class Clustering(Section):
    enabled: bool = True
    """Off: every UE is a cluster of one."""
    slot_s: Annotated[float, Field(ge=0.001, le=60)] = 0.1
    """Time between measurement reports."""
    cycle_s: Positive = 1.0
    """UEs that trigger within this time are grouped, and a cluster that stays reports again after it."""

    report_loss: Fraction = 0.05
    """Chance that a UE's report is lost."""
    fill: Literal["logarithmic", "linear"] = "logarithmic"
    """A lost report continues the signal's trend, in dBm or in milliwatts."""
    max_blank_slots: Slots = 5
    """After more lost reports in a row, a UE cannot trigger."""

    margin_db: NonNegative = 3.0
    """Trigger when another cell is this much stronger than the service's, for trigger_slots."""
    trigger_slots: Slots = 2
    weak_dbm: float = -88.0
    """A weaker station link is poor, and triggers if another cell is stronger."""
    edge_s: NonNegative = 1.5
    """Trigger this long before leaving the range of the service's cell."""
    timer_s: Positive | None = None
    """Also ask the migration agent about each cluster this often."""
    load_tasks: Annotated[int, Field(ge=1)] | None = None
    """Also ask it about the clusters of an edge node that is computing at least so many tasks."""

    max_members: Annotated[int, Field(ge=1, le=256)] = 16
    neighbour_m: Positive = 15.0
    """The head and the alternate are the members with most others this near."""
    poor_peer_m: Positive = 50.0
    """A longer link between two UEs is poor."""
    election_s: Positive = 2.0
    swap_slots: Slots = 3
    """How long a head's links stay poor before it swaps with the alternate."""
    evict_slots: Slots = 10
    """How long links stay poor before a member is evicted or a cluster split."""

    max_hosted_ues: Annotated[int, Field(ge=1)] | None = None
    """An edge node admits no cluster that would take it past this. Default: no limit."""
    half_switch_s: NonNegative = 1.0
    """How long early members wait for the others."""
    signalling_ms: NonNegative = 50.0
    """For each cluster or lone UE. A target handles one at a time."""
    forwarding_ms: NonNegative = 1.0
    """Added to the signalling for each member."""
    command_via: Literal["any", "source"] = "any"
    """With `source`, a UE that leaves the source's range before its switch command fails the handover."""
    reconnect_s: NonNegative = 1.0
    """How long a UE computes locally after a failed handover."""
