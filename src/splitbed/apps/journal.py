"""Pages as the journal holds them. It keeps only each page's latest content, so it is always compact."""

import threading
from collections.abc import Iterable, Iterator

import zstandard

from splitbed.apps.pages import Change

Entry = tuple[bytes, bytes]
"""A place, and its content compressed. No content removes the place."""


class _Zstandard(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=-1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_ZSTANDARD = _Zstandard()


def to_entries(changes: Iterable[Change]) -> list[Entry]:
    compress = _ZSTANDARD.compress
    return [(f"{number}:{key}".encode(), content and compress(content)) for key, number, content in changes]


def from_entries(entries: Iterable[Entry]) -> Iterator[Change]:
    for place, content in entries:
        number, _, key = place.decode().partition(":")
        yield key, int(number), _ZSTANDARD.decompress(content)
