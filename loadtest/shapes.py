"""How many UEs are sending at each moment. `--users` is the peak."""

import math
from typing import Any

from locust import LoadTestShape

from splitbed.scenario.demand import LEVELS

DEFAULT_PERIOD_S = 120
SPAWN_RATE = 100
"""Users a second. Locust skips ticks while it spawns, so a shape must not be kept waiting."""


class ChosenShape(LoadTestShape):
    """Reads its options at every tick, so the web UI can change them during a test."""

    runner: Any
    use_common_options = True

    def tick(self) -> tuple[int, float] | None:
        options, time_s = self.runner.environment.parsed_options, self.get_run_time()
        if options.run_time and time_s >= options.run_time:
            return None
        period_s = options.period_s or options.run_time or DEFAULT_PERIOD_S
        level = LEVELS[options.shape](time_s / period_s % 1)
        users = max(1, math.ceil(round(level * options.num_users, 1)))
        return users, options.spawn_rate if options.shape == "steady" else SPAWN_RATE
