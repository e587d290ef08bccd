"""One UE's state as the journal and migrations carry it: each key's value in pages of bytes."""

from collections.abc import Iterable, Iterator
from typing import Any

from xxhash import xxh3_64_intdigest

Place = tuple[str, int]
"""A key, and the number of one of its pages."""
Change = tuple[str, int, bytes]
"""A place and its new content. No content removes the page."""

OWN_KEY = "\0"
"""What the service itself must remember of a UE. It travels with the app's keys."""


def _mark(key: str, number: int, content: bytes) -> int:
    return xxh3_64_intdigest(content, xxh3_64_intdigest(f"{number}:{key}".encode())) if content else 0


class Pages:
    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self.by_key: dict[str, dict[int, bytes]] = {}
        self.size_bytes = 0
        """Of the app's keys."""
        self.opened: dict[str, Any] = {}
        """Large values in one piece, so that a task which reads one need not join its pages again."""
        self._marks = 0
        self._dirty: set[Place] | None = None
        self.apply(changes)

    def apply(self, changes: Iterable[Change]) -> None:
        for key, number, content in changes:
            pages = self.by_key.setdefault(key, {})
            old = pages.pop(number, b"")
            if content:
                pages[number] = content
            elif not pages:
                del self.by_key[key]
            self._marks ^= _mark(key, number, old) ^ _mark(key, number, content)
            if key != OWN_KEY:
                self.size_bytes += len(content) - len(old)
                self.opened.pop(key, None)
            if self._dirty is not None:
                self._dirty.add((key, number))

    def get(self, key: str, number: int) -> bytes:
        return self.by_key[key].get(number, b"") if key in self.by_key else b""

    def __iter__(self) -> Iterator[Change]:
        return ((key, number, page) for key, pages in self.by_key.items() for number, page in pages.items())

    @property
    def digest(self) -> str:
        """Follows from the content alone, whatever changes led to it."""
        return f"{self._marks:016x}"

    def track(self) -> set[Place]:
        """All places. Each that changes is put back in this set, until `stop_tracking`."""
        self._dirty = {(key, number) for key, number, _ in self}
        return self._dirty

    def stop_tracking(self) -> None:
        self._dirty = None
