"""Which slots share one agent object, where it runs, and what its results go by."""

from collections.abc import Mapping
from typing import TypeVar

from splitbed.scenario.model import SLOTS, Scenario, Slot

ALL = "all"
EXTERNAL = "external"
"""In place of an agent's name: a program outside the testbed answers, through the control API."""

Slots = tuple[Slot, ...]
T = TypeVar("T")


def sharing(choices: Mapping[Slot, T]) -> dict[Slots, T]:
    """Slots that name the same agent, class or object share it."""

    def alike(one: T, other: T) -> bool:
        return one is other or (isinstance(one, str) and one == other)

    named = [slot for slot in SLOTS if slot in choices]
    return {tuple(s for s in named if alike(choices[s], choices[slot])): choices[slot] for slot in named}


def specs_of(scenario: Scenario) -> dict[Slot, str]:
    return {slot: getattr(scenario.agents, slot) for slot in SLOTS}


def unit_of(slots: Slots) -> str:
    """The agent service that runs the object."""
    return f"agent-{slots[0]}"


def name_of(slots: Slots) -> str:
    """Of the object's folder and metrics."""
    return ALL if slots == SLOTS else slots[0]
