"""What the controller and the agent services must read alike: decisions on the bus, and keys in the store."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from splitbed.control.sharing import Slots
from splitbed.scenario.model import Slot
from splitbed.services.transport.messages import AgentChoice
from splitbed.services.transport.packets import Plan


class SwappedIn(Struct):
    slots: Slots
    """All that the swap named. A later one may have taken some of them."""
    choice: AgentChoice


def plans_of(decision: Any, nodes: Sequence[str]) -> list[Plan]:
    """Each task's part of a checked offload decision."""
    tasks = zip(decision.node.tolist(), decision.share.tolist(), decision.cloud_share.tolist(), strict=True)
    cloud = nodes[decision.cloud or 0]
    return [Plan(decision.second_cut, nodes[node], share, cloud, there) for node, share, there in tasks]


def agent_key(slot: Slot) -> str:
    """Where the store keeps the agent that was swapped in, if any."""
    return f"agent:{slot}"


def files_key(name: str) -> str:
    """Where the store keeps the folder of this name."""
    return f"agent-files:{name}"
