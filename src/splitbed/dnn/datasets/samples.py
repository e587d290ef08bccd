"""One input that UEs send."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Sample:
    name: str
    path: Path
    label: int | None
    """The model's class index. None if it is unknown, the weights are random, or they were fitted to it."""
