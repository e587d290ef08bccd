"""What a user should hear of agents that failed now and then, in a run that may still be valid."""

from collections.abc import Iterable

from splitbed.control.stretches import Learning, Stretch
from splitbed.scenario.specs import without_folders


def agent_troubles(stretches: Iterable[Stretch]) -> list[str]:
    """Less what the run's reasons for not being valid already say."""
    troubles = []
    for stretch in stretches:
        agent, said = f"The {stretch.slot} agent {without_folders(stretch.spec)}", stretch.problem()
        failed, of_all = stretch.fallbacks - stretch.excused, f"of {stretch.decisions} decisions"
        if stretch.first_error not in said:
            troubles.append(f"{agent} fell back on {failed} {of_all}. First: {stretch.first_error}")
        if stretch.would_be_late and not said:
            troubles.append(f"{agent} would be late for {stretch.would_be_late} {of_all} in a live run.")
        if stretch.learning and stretch.learning.troubles:
            troubles.append(f"{agent} {_learning(stretch.learning)}. First: {stretch.learning.first_trouble}")
        troubles += [f"{agent}: {refusal}." for refusal in stretch.refused]
    return troubles


def _learning(learning: Learning) -> str:
    counts = {
        "raised": learning.raised,
        "rolled back": learning.rolled_back,
        "dropped": learning.dropped,
        "would be dropped live": learning.would_drop,
    }
    others = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f"learned from {learning.learned} outcomes ({others})"
