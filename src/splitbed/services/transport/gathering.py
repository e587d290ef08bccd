"""Joins what one turn of the event loop sends. A system call and its receiver's wake-up dwarf the rest."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Gathering(Generic[T]):
    """Args: send: Is given the items in order, once the callbacks that are ready have run."""

    def __init__(self, send: Callable[[list[T]], None]) -> None:
        self._send = send
        self._items: list[T] = []

    def add(self, item: T) -> None:
        if not self._items:
            asyncio.get_running_loop().call_soon(self.flush)
        self._items.append(item)

    def flush(self) -> None:
        if items := self._items:
            self._items = []
            self._send(items)
