"""All that a restarted controller needs, saved in the store as one value. Owners are kept apart from it."""

from msgspec import Struct, field

from splitbed.control.state import ControlState
from splitbed.control.stretches import Stretch
from splitbed.control.validity import HostLoad

SAVED_KEY = "controller"


class Saved(Struct):
    control: ControlState
    stretches: list[Stretch] = field(default_factory=list)
    host_load: HostLoad = field(default_factory=HostLoad)
    protocol: bytes = b""
    emulator: str = ""
    """The identity of the UE emulator that began the run."""
    broken: list[str] = field(default_factory=list)
    """Why the run could not go on."""
    last_fault_taken: int = 0
    """The runtime has every kill and pause up to this one."""
    ue_costs: list[float] = field(default_factory=list)
    """So far. Kept only for `external` slots."""
