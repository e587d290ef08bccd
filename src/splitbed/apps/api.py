"""The app API: one task's output and its UE's state in, a result out."""

from abc import ABC, abstractmethod
from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Any

AppState = MutableMapping[str, Any]
"""One UE's own. Values are None, numbers, text, bytes, numpy arrays, and lists, tuples or dicts of these."""


@dataclass(frozen=True, slots=True)
class AppTask:
    ue: int
    number: int
    """The UE's count of tasks, from 0. Tasks can overtake each other, and one that fails never comes."""
    submitted_s: float
    workload: str
    input: str
    """The name of its image or frame."""
    output: Any
    """The model's, as its workload finished it: a class index, a list of detections, and so on."""

    @property
    def id(self) -> str:
        return f"{self.ue}-{self.number}"


class App(ABC):
    """Each service makes one instance for all its UEs, and passes it the ARGUMENT of file.py:Class:ARGUMENT.

    Only `state` follows a UE. Keep on `self` just what any instance could work out again.
    """

    def start(self, state: AppState, ue: int) -> None:  # noqa: B027
        """Fill a UE's state before the run starts."""

    @abstractmethod
    def handle(self, state: AppState, task: AppTask) -> Any:
        """Return the task's result, which needs a JSON form. If this raises, the state stays as it was."""
