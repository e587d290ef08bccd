"""The mapping that an app sees. It hands out copies, and afterwards finds the pages that differ.

So a change in place is seen, a task that fails leaves no trace, and the app gets the same values whether or
not its UE has moved.
"""

from collections.abc import Iterator, MutableMapping
from typing import Any

import numpy as np

from splitbed.apps.pages import OWN_KEY, Change, Pages
from splitbed.control.state_sizes import PAGE_BYTES
from splitbed.world import values
from splitbed.world.app_profile import MAX_STATE_BYTES

MAX_KEY_LENGTH = 200
MAX_KEYS = 1_000_000
MAX_VALUE_BYTES = 256_000_000

# A saved value's first byte. Bytes and arrays are not packed, which would copy them twice more.
_PACKED, _BYTES, _ARRAY = b"p", b"b", b"a"
_ARRAY_HEADER_BYTES = 64
_KEPT_OPEN_BYTES = 16 * PAGE_BYTES
_REMOVED = object()


class BadState(Exception):
    """The message names the key."""


class State(MutableMapping[str, Any]):
    """One task's view of the pages, which it leaves untouched."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._values: dict[str, Any] = {}
        self._read: dict[str, tuple[Any, bytearray | None]] = {}
        """Each value as it was handed out, and the buffer behind it if it is an array."""
        self._added_keys = 0
        self.opened: dict[str, Any] = {}
        """For `Pages.opened`, once the changes have been applied."""

    def __contains__(self, key: object) -> bool:
        if key in self._values:
            return self._values[str(key)] is not _REMOVED
        return key in self._pages.by_key and key != OWN_KEY

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        if key not in self._values:
            self._read[key] = self._open(key)
            self._values[key] = self._read[key][0]
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if not (isinstance(key, str) and len(key) <= MAX_KEY_LENGTH and key.isprintable()):
            raise BadState(
                f"state key {key!r:.80} must be printable text of at most {MAX_KEY_LENGTH} characters; "
                "use str(key)"
            )
        self._added_keys += key not in self
        self._values[str(key)] = value

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._added_keys -= 1
        self._values[key] = _REMOVED

    def __iter__(self) -> Iterator[str]:
        """Sorted, since the order in which keys were added does not survive a move."""
        return iter(sorted(key for key in self._pages.by_key.keys() | self._values.keys() if key in self))

    def __len__(self) -> int:
        return len(self._pages.by_key) - (OWN_KEY in self._pages.by_key) + self._added_keys

    def __repr__(self) -> str:
        return repr(dict(self))

    def clear(self) -> None:
        for key in self:
            del self[key]

    def changes(self) -> list[Change]:
        """Raises `BadState` for a value that cannot be saved, or is past a limit."""
        changes: list[Change] = []
        size_bytes, most = self._pages.size_bytes, (0, "")
        for key, value in self._values.items():
            if (saved := self._saved(key, value)) is None:
                continue
            old = self._pages.by_key.get(key, {})
            changes += _differences(key, old, saved)
            grown_bytes = len(saved) - sum(map(len, old.values()))
            size_bytes, most = size_bytes + grown_bytes, max(most, (grown_bytes, key))
        if size_bytes > MAX_STATE_BYTES or len(self) > MAX_KEYS:
            raise BadState(
                f"state key {most[1]!r} takes the UE's state to {size_bytes / 1e6:,.0f} MB in {len(self):,} "
                f"keys; the limits are {MAX_STATE_BYTES // 10**6:,} MB and {MAX_KEYS:,} keys"
            )
        return changes

    def _open(self, key: str) -> tuple[Any, bytearray | None]:
        # Taken, so that a task which fails cannot leave its writes in it.
        saved = self._pages.opened.pop(key, None)
        if isinstance(saved, bytes):
            return saved, None
        pages = self._pages.by_key[key]
        form, in_order = pages[0][:1], [pages[number] for number in range(len(pages))]
        if form == _ARRAY:
            saved = saved or bytearray().join(in_order)
            start = saved[1] * _ARRAY_HEADER_BYTES
            dtype, shape = values.unpack(saved[4 : 4 + int.from_bytes(saved[2:4])])
            return np.ndarray(shape, dtype, saved, start), saved
        content = b"".join([in_order[0][1:], *in_order[1:]])
        return (content if form == _BYTES else values.unpack(content)), None

    def _saved(self, key: str, value: Any) -> bytes | bytearray | None:
        """None if it is known to be as it was."""
        if value is _REMOVED:
            return b""
        read, buffer = self._read.get(key, (_REMOVED, None))
        if type(value) is bytes and len(value) > _KEPT_OPEN_BYTES:
            self.opened[key] = value
        if value is read and isinstance(value, bytes | str | int | float):
            return None
        if value is read and buffer is not None and buffer.startswith(_array_header(value)):
            if len(buffer) > _KEPT_OPEN_BYTES:
                self.opened[key] = buffer
            return buffer
        try:
            saved = _encode(value)
        except values.NotPlain as error:
            raise BadState(f"state key {key!r} cannot be saved: {error}") from None
        if len(saved) > MAX_VALUE_BYTES:
            raise BadState(
                f"state key {key!r} holds {len(saved) / 1e6:,.0f} MB; the limit for one key is "
                f"{MAX_VALUE_BYTES // 10**6} MB, so spread it over several"
            )
        return saved


def _encode(value: Any) -> bytes:
    if type(value) is bytes:
        return _BYTES + value
    if type(value) is np.ndarray:
        values.check_array(value)
        return _array_header(value) + value.tobytes()
    return _PACKED + values.pack(value)


def _array_header(array: Any) -> bytes:
    """Padded, so that the numbers are aligned and stay in their pages when the array grows."""
    described = values.pack([array.dtype.str, list(array.shape)])
    blocks = (4 + len(described)) // _ARRAY_HEADER_BYTES + 1
    header = _ARRAY + bytes([blocks]) + len(described).to_bytes(2) + described
    return header.ljust(blocks * _ARRAY_HEADER_BYTES, b"\0")


def _differences(key: str, old: dict[int, bytes], saved: bytes | bytearray) -> Iterator[Change]:
    size, view = len(saved), memoryview(saved)
    for number in range(max(len(old), -(-size // PAGE_BYTES))):
        start, page = number * PAGE_BYTES, old.get(number, b"")
        if not (len(page) == min(PAGE_BYTES, size - start) and saved.startswith(page, start)):
            yield key, number, bytes(view[start : start + PAGE_BYTES])
