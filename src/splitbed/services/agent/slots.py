"""Each slot's observation and decision, rebuilt from the plain fields that cross the bus."""

from collections.abc import Sequence
from typing import Any

from splitbed.control import api
from splitbed.control.network_state import NetworkState
from splitbed.control.reach import Reach
from splitbed.scenario.model import Slot
from splitbed.services.transport.packets import Plan

_TYPES: dict[Slot, tuple[Any, Any]] = {
    "partition": (api.PartitionObservation, api.PartitionDecision),
    "offload": (api.OffloadObservation, api.OffloadDecision),
    "migration": (api.MigrationObservation, api.MigrationDecision),
}


def observation_from(slot: Slot, fields: dict[str, Any]) -> api.Observation:
    return _TYPES[slot][0](**{name: _restored(value) for name, value in fields.items()})


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return (Reach if "nodes" in value else NetworkState)(
            **{name: _restored(part) for name, part in value.items()}
        )
    return tuple(map(_restored, value)) if isinstance(value, list) else value


def decision_from(slot: Slot, fields: dict[str, Any]) -> api.Decision:
    return _TYPES[slot][1](**fields)


def plans_of(decision: Any, nodes: Sequence[str]) -> list[Plan]:
    """Each task's part of a checked offload decision."""
    tasks = zip(decision.node.tolist(), decision.share.tolist(), decision.cloud_share.tolist(), strict=True)
    cloud = nodes[decision.cloud or 0]
    return [Plan(decision.second_cut, nodes[node], share, cloud, there) for node, share, there in tasks]


def agent_key(slot: Slot) -> str:
    """Where the store keeps the agent that was swapped in, if any."""
    return f"agent:{slot}"
