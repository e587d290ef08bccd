"""The default app: state of a given size that nothing reads, of which each task rewrites a given amount."""

from collections.abc import Mapping

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from splitbed.apps.api import App, AppState, AppTask
from splitbed.control.state_sizes import PAGE_BYTES

_MARK_BYTES = 8


def _page(mark: bytes, length: int) -> bytes:
    """It repeats itself, so it takes next to no room in the journal. Links compress nothing."""
    return (mark * (length // _MARK_BYTES + 1))[:length]


class Filler(App):
    """Args: sizes: Each UE's bytes. The service adds those that it is told to start."""

    def __init__(self, sizes: Mapping[int, int], rewrite_bytes: int) -> None:
        self._sizes, self._rewritten_pages = sizes, -(-rewrite_bytes // PAGE_BYTES)

    def start(self, state: AppState, ue: int) -> None:
        for number, offset in enumerate(range(0, self._sizes[ue], PAGE_BYTES)):
            # A saved value has one byte more than its content.
            length = min(PAGE_BYTES, self._sizes[ue] - offset) - 1
            state[str(number)] = _page(xxh3_64_digest(f"{ue}/{number}".encode()), length)

    def handle(self, state: AppState, task: AppTask) -> None:
        count, name = min(self._rewritten_pages, len(state)), task.id.encode()
        first = xxh3_64_intdigest(name) % (len(state) - count + 1)
        for key in map(str, range(first, first + count)):
            # Each mark follows from the one before, so no later write can hide a lost one.
            state[key] = _page(xxh3_64_digest(state[key][:_MARK_BYTES] + name), len(state[key]))
