"""One UE's state inside a service."""

from dataclasses import dataclass, field

from splitbed.control.filler import rewrite
from splitbed.services.transport.packets import Owner
from splitbed.services.transport.store import Entry


@dataclass
class UeState:
    owner: Owner
    context: bytearray
    results: list[Entry]
    dirty_pages: set[int] = field(default_factory=set)
    """Rewritten since a migration last sent them."""

    def __post_init__(self) -> None:
        self.seq_of = {entry[0]: seq for seq, entry in enumerate(self.results)}

    def record(self, entry: Entry) -> None:
        self.seq_of[entry[0]] = len(self.results)
        self.results.append(entry)

    def rewrite_context(self, task_id: str, size_bytes: int) -> None:
        self.dirty_pages.update(rewrite(self.context, task_id, size_bytes))
