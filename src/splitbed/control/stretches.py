"""What each agent did while it held a slot, and whether a run's results are really its own."""

from msgspec import Struct

from splitbed.scenario.model import Slot
from splitbed.scenario.specs import without_folders


class Stretch(Struct, kw_only=True):
    """One agent's time in one slot. A swap ends a stretch and begins the next."""

    slot: Slot
    spec: str
    from_s: float = 0.0
    until_s: float | None = None
    """None if it decided to the end."""
    decisions: int = 0
    fallbacks: int = 0
    """Decisions that the safe default made instead."""
    excused: int = 0
    """Those of the fallbacks that an injected fault caused."""
    would_be_late: int = 0
    """Answers that the twin waited for, and that a live run would not have."""
    first_error: str = ""
    """Of those that no fault excuses."""
    decision_ms_p99: float | None = None

    def count_fallback(self, error: str, excused: bool) -> None:
        self.decisions += 1
        self.fallbacks += 1
        self.excused += excused
        if not (excused or self.first_error):
            self.first_error = error

    def problem(self) -> str:
        """Why the run is not valid, if most of this agent's decisions were not its own."""
        asked, failed = self.decisions - self.excused, self.fallbacks - self.excused
        agent = f"The {self.slot} agent {without_folders(self.spec)}"
        if 2 * (failed + self.would_be_late) <= asked:
            return ""
        if self.would_be_late > failed:
            return (
                f"{agent} would be late for {self.would_be_late} of {asked} decisions in a live run. "
                "Make it quicker, or raise agents.timeout_ms."
            )
        return f"{agent} left {failed} of {asked} decisions to the safe default. First: {self.first_error}"


def problems_of(stretches: list[Stretch]) -> list[str]:
    return [problem for stretch in stretches if (problem := stretch.problem())]
