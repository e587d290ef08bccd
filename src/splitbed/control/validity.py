"""Whether the host kept up with a live run. If it did not, the numbers describe the host."""

from msgspec import Struct

# In real seconds. What the framework adds to any task, which the twin's overheads also model.
_USUAL_DELAY_S = 0.005
_NOTICEABLE_S = 0.010
_NOTICEABLE_MEAN_S = 0.005
_LATE_TIMER_S = 0.020

_NOTICEABLE_PART = 0.10
_TOLERATED_PART = 0.10
_TOLERATED_COUNT = 2
_SATURATED = 0.95
_REMEDY = "Raise time_scale, lower the load or use a quieter host."
TASKS_DELAYED = "The host could not keep pace"


class HostDelays(Struct):
    """Of completed tasks: the time that neither the scenario nor an agent accounts for, in any stage."""

    tasks: int = 0
    delayed: int = 0
    delay_s: float = 0.0
    latency_s: float = 0.0

    def add(self, latency_real_s: float, modelled_real_s: float) -> None:
        delay_s = max(0.0, latency_real_s - modelled_real_s - _USUAL_DELAY_S)
        self.tasks += 1
        self.delayed += delay_s > max(_NOTICEABLE_S, _NOTICEABLE_PART * latency_real_s)
        self.delay_s += delay_s
        self.latency_s += latency_real_s

    def problems(self, completed: int) -> list[str]:
        """Tasks that met a fault are not counted here, and one or two others say little of the run."""
        if self.tasks <= _TOLERATED_COUNT < completed:
            return []
        if self.delayed > max(_TOLERATED_COUNT, _TOLERATED_PART * self.tasks):
            found = f"it noticeably delayed {self.delayed / self.tasks:.0%} of the tasks"
        elif self.delay_s > max(_NOTICEABLE_MEAN_S * self.tasks, _NOTICEABLE_PART * self.latency_s):
            found = f"its delays make up {self.delay_s / self.latency_s:.0%} of the mean latency"
        else:
            return []
        return [f"{TASKS_DELAYED}: {found}. {_REMEDY}"]


class HostLoad(Struct):
    """Samples from the heartbeats of the units that tasks pass through."""

    timers: int = 0
    late_timers: int = 0
    cpu_samples: dict[str, tuple[int, int]] = {}
    """By unit, since units may be on different hosts: how many, and how many of a saturated host."""

    def add(self, unit: str, timer_lag_s: float, cpu_busy: float | None) -> None:
        self.timers += 1
        self.late_timers += timer_lag_s > _LATE_TIMER_S
        if cpu_busy is not None:
            samples, saturated = self.cpu_samples.get(unit, (0, 0))
            self.cpu_samples[unit] = samples + 1, saturated + (cpu_busy > _SATURATED)

    def problems(self) -> list[str]:
        found = []
        if self.late_timers > max(_TOLERATED_COUNT, _TOLERATED_PART * self.timers):
            found.append(f"{self.late_timers / self.timers:.0%} of the units' timers rang late")
        parts = (full / count for count, full in self.cpu_samples.values() if full > _TOLERATED_COUNT)
        if (part := max(parts, default=0.0)) > 0.5:
            found.append(f"its cores were saturated for {part:.0%} of the run")
        return [f"The host was overloaded: {' and '.join(found)}. {_REMEDY}"] if found else []
