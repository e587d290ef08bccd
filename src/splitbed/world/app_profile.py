"""What an app costs for one workload's tasks, as measured. The twin goes by this."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, with_config

MAX_STATE_BYTES = 2_000_000_000
"""Of one UE."""

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class AppProfile:
    time_s: _Amount
    """Of one task."""
    result_bytes: _Amount
    tasks: Annotated[tuple[_Amount, ...], Field(min_length=2)]
    """Counts of one UE's tasks, rising from 0. The next two have an entry for each."""
    state_bytes: tuple[_Amount, ...]
    """The UE's state after that many."""
    rewritten_bytes: tuple[_Amount, ...]
    """What that many in a row rewrite together. A place that several rewrite counts once."""

    def __post_init__(self) -> None:
        if not len(self.tasks) == len(self.state_bytes) == len(self.rewritten_bytes):
            raise ValueError("tasks, state_bytes and rewritten_bytes must be equally long")
        if self.tasks[0] != 0 or min(np.diff(self.tasks)) <= 0:
            raise ValueError("tasks must rise from 0")

    def size_after(self, tasks: Any) -> Any:
        return np.minimum(self._along(self.state_bytes, tasks), MAX_STATE_BYTES)

    def rewritten_by(self, tasks: Any) -> Any:
        return self._along(self.rewritten_bytes, tasks)

    def _along(self, amounts: tuple[float, ...], tasks: Any) -> Any:
        """Beyond the last count, an amount that was still growing goes on at that rate."""
        slope = max(0.0, (amounts[-1] - amounts[-2]) / (self.tasks[-1] - self.tasks[-2]))
        return np.interp(tasks, self.tasks, amounts) + slope * np.maximum(tasks - self.tasks[-1], 0)
