"""What units tell each other through Redis. None of it crosses a shaped link.

Delivery is at most once, so whatever matters is either repeated or kept in the store.
"""

from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct, field

from splitbed.scenario.model import Phase, Strategy
from splitbed.services.transport.packets import Owner, Plan

CONTROLLER = "controller"
EVERYONE = "everyone"
DWELL_S = 1.0
"""How long a migration lingers in a phase that a fault is to strike."""

RunPhase = Literal["starting", "running", "draining", "closing", "ended"]


class Address(Struct, frozen=True):
    host: str
    port: int


class LinkFault(Struct, frozen=True):
    between: tuple[str, str]
    until_s: float
    cut: bool
    rate_mbps: float | None = None
    delay_ms: float | None = None


class AgentChoice(Struct):
    spec: str
    files: dict[str, bytes] = field(default_factory=dict)
    """The content of the paths in `spec`, for an agent service that cannot see the user's disk."""


class _Message(Struct, tag=True):
    pass


class View(_Message):
    """The controller's picture of the run, sent to everyone on each change and twice a second."""

    phase: RunPhase = "starting"
    origin_wall_s: float | None = None
    stop_s: float | None = None
    """When the user stopped the run."""
    interrupted: bool = False
    """Tasks under way are not waited for."""
    addresses: dict[str, Address] = field(default_factory=dict)
    """Of each network node."""
    down: list[str] = field(default_factory=list)
    link_faults: list[LinkFault] = field(default_factory=list)
    recoveries: int = 0
    """Rises whenever something that may have lost tasks is back, so that UEs retry at once."""


class Heartbeat(_Message):
    unit: str
    identity: str
    """Differs after each restart."""
    role: str
    node: str
    health: Address
    ready: bool
    closed: bool
    """The run is closing, and all that this unit recorded is in the store."""
    lag_s: float
    """How late, on the wall clock, the timer for this heartbeat rang."""
    address: Address | None = None
    ues: list[int] = field(default_factory=list)
    """Whose state a service holds."""
    used: bool = False
    """A service that has left the warm pool."""


class Load(_Message):
    node: str
    tasks: int
    share: float
    """Of the node's CPU that its tasks hold together."""


class Progress(_Message):
    submitted: int = 0
    completed: int = 0
    failed: int = 0
    delayed_by_host: int = 0
    drained: bool = False
    recent: list[tuple[float, float, str]] = field(default_factory=list)
    """Time, latency in ms and cut of the latest completed tasks."""


class Routes(_Message):
    owners: dict[int, Owner]
    migrations: list[str]
    disconnected: list[int]


class UeReport(_Message):
    fields: dict[str, Any]
    """The UEs' own part of a partition observation."""


class Partition(_Message):
    fields: dict[str, Any]


class OffloadRequest(_Message):
    number: int
    worker: str
    load: Load
    """As it is now. The node's last report may be a few ms old, and still count a task that has just left."""
    first_cut: int
    batch_size: int


class OffloadAnswer(_Message):
    number: int
    plans: list[Plan]


class Ask(_Message):
    question: str
    fields: dict[str, Any]


class Answer(_Message):
    question: str
    fields: dict[str, Any] = field(default_factory=dict)
    failure: Literal["", "raised", "invalid"] = ""
    problems: list[str] = field(default_factory=list)


class Swap(_Message):
    question: str
    choice: AgentChoice


class Adopt(_Message):
    """To a service: build these UEs' state from the journal."""

    owners: dict[int, Owner]
    context_bytes: dict[int, int]


class Migrate(_Message):
    migration: str
    owners: dict[int, Owner]
    """As they will be afterwards."""
    strategy: Strategy
    cell: str
    hops: int
    rate_mbps: float
    round_trip_s: float
    dwell_in: Phase | None
    """Linger in this phase, so that a fault can strike it."""


class Cancel(_Message):
    migration: str


class Retire(_Message):
    pass


Message = (
    View | Heartbeat | Load | Progress | Routes | UeReport | Partition | OffloadRequest | OffloadAnswer
    | Ask | Answer | Swap | Adopt | Migrate | Cancel | Retire
)  # fmt: skip

_DTYPES = ("<f8", "<i8", "|b1")


def _pack_array(value: object) -> object:
    if isinstance(value, np.ndarray):
        return msgspec.msgpack.Ext(_DTYPES.index(value.dtype.str), value.tobytes())
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(type(value))


def _unpack_array(code: int, data: memoryview) -> object:
    return np.frombuffer(data, _DTYPES[code]).copy()


encode = msgspec.msgpack.Encoder(enc_hook=_pack_array).encode
decode = msgspec.msgpack.Decoder(Message, ext_hook=_unpack_array).decode
