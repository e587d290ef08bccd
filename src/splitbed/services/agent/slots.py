"""Each slot's observation and decision, rebuilt from the plain fields that cross the bus."""

from typing import Any

from splitbed.control import api
from splitbed.scenario.model import Slot

_TYPES: dict[Slot, tuple[Any, Any]] = {
    "partition": (api.PartitionObservation, api.PartitionDecision),
    "offload": (api.OffloadObservation, api.OffloadDecision),
    "migration": (api.MigrationObservation, api.MigrationDecision),
}


def observation_from(slot: Slot, fields: dict[str, Any]) -> api.Observation:
    return _TYPES[slot][0](
        **{name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    )


def decision_from(slot: Slot, fields: dict[str, Any]) -> api.Decision:
    return _TYPES[slot][1](**fields)


def agent_key(slot: Slot) -> str:
    """Where the store keeps the agent that was swapped in, if any."""
    return f"agent:{slot}"
