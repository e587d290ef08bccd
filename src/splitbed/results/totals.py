"""A run's totals, with the counts of all the agents that decided in it."""

from typing import Any

from splitbed.control.stretches import Stretch, problems_of
from splitbed.results.records import Totals
from splitbed.scenario.model import SLOTS
from splitbed.scenario.specs import without_home


def totals_of(stretches: list[Stretch], invalid_because: list[str], **others: Any) -> Totals:
    """What the agents did wrong is added to `invalid_because`."""
    for stretch in stretches:
        stretch.spec = without_home(stretch.spec)
    by_slot = {slot: [stretch for stretch in stretches if stretch.slot == slot] for slot in SLOTS}
    slowest_ms = {slot: max(s.decision_ms_p99 or 0.0 for s in own) for slot, own in by_slot.items()}
    return Totals(
        decisions={slot: sum(stretch.decisions for stretch in own) for slot, own in by_slot.items()},
        fallbacks={slot: sum(stretch.fallbacks for stretch in own) for slot, own in by_slot.items()},
        decision_ms_p99={slot: ms for slot, ms in slowest_ms.items() if ms},
        invalid_because=invalid_because + problems_of(stretches),
        stretches=stretches,
        **others,
    )
