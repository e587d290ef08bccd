"""What a user should hear of agents that failed now and then, in a run that may still be valid."""

from collections.abc import Iterable

from splitbed.control.stretches import Stretch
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
    return troubles
