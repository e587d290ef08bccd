"""What each agent did while it held a slot, and whether a run's results are really its own."""

from msgspec import Struct, field

from splitbed.control.sharing import Slots, unit_of
from splitbed.scenario.model import Slot
from splitbed.scenario.specs import without_folders

_MOST_LOGGED_TROUBLES = 100
_MOST_REFUSALS = 10


class Learning(Struct, kw_only=True):
    """Counts of the outcomes that were meant for an agent's `learn`."""

    learned: int = 0
    raised: int = 0
    rolled_back: int = 0
    dropped: int = 0
    """Since `learn` lagged or hung."""
    would_drop: int = 0
    """Those that the twin waited for, and that a live run would have dropped."""
    first_trouble: str = ""

    @property
    def troubles(self) -> int:
        return self.raised + self.rolled_back + self.dropped + self.would_drop

    def add(self, more: "Learning") -> None:
        self.learned += more.learned
        self.raised += more.raised
        self.rolled_back += more.rolled_back
        self.dropped += more.dropped
        self.would_drop += more.would_drop
        self.first_trouble = self.first_trouble or more.first_trouble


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
    shared: list[Slot] = field(default_factory=list)
    """All the slots that its object was made for, if there are several."""
    learning: Learning | None = None
    refused: list[str] = field(default_factory=list)
    """What was dropped of its files and metrics, once for each reason."""

    @property
    def slots(self) -> Slots:
        return tuple(self.shared) or (self.slot,)

    @property
    def unit(self) -> str:
        return unit_of(self.slots)

    def count_learning(self, more: Learning) -> str:
        """Returns the trouble to log, if any."""
        self.learning = self.learning or Learning()
        is_news = self.learning.troubles < _MOST_LOGGED_TROUBLES
        self.learning.add(more)
        return more.first_trouble if is_news else ""

    def note_refusal(self, refusal: str) -> bool:
        """Whether it is news. An agent that has been restarted makes its mistakes again."""
        is_news = refusal not in self.refused and len(self.refused) < _MOST_REFUSALS
        self.refused += [refusal] * is_news
        return is_news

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
