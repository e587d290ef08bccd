"""One UE's state inside a service."""

from dataclasses import dataclass, field

from splitbed.control.filler import PAGE_BYTES, rewrite
from splitbed.control.ownership import Owner
from splitbed.services.transport.store import Entry


@dataclass
class UeState:
    owner: Owner
    filler: bytearray
    results: list[Entry]
    _dirty_pages: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.seq_of = {entry[0]: seq for seq, entry in enumerate(self.results)}

    def record(self, entry: Entry) -> None:
        self.seq_of[entry[0]] = len(self.results)
        self.results.append(entry)

    def rewrite_filler(self, task_id: str, size_bytes: int) -> None:
        self._dirty_pages.update(rewrite(self.filler, task_id, size_bytes))

    def track_pages(self) -> set[int]:
        """All pages. Each that a task rewrites is put back in this set, until the next call."""
        self._dirty_pages = set(range(-(-len(self.filler) // PAGE_BYTES)))
        return self._dirty_pages
