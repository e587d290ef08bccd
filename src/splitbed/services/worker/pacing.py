"""Makes a worker as slow as its node: each result is held until its share of the node's CPU has earned it."""

import asyncio

from splitbed.control.disruptions import Outage
from splitbed.services.base.clock import Alarm, Clock
from splitbed.world.cpu import SharedCpu

_LOOK_S = 0.05


class Pacer:
    def __init__(self, cpus: float, clock: Clock) -> None:
        self._cpu: SharedCpu[asyncio.Future[float]] = SharedCpu(cpus)
        self._clock = clock
        self._alarm = Alarm(clock, self._release)
        self.pauses: list[Outage] = []
        """Of this worker. Its clock runs on in them, but its node's CPU must not."""

    def start(self, work_s: float, share: float) -> asyncio.Future[float]:
        """Resolves with the scenario time at which the node finishes this work."""
        finished: asyncio.Future[float] = asyncio.Future()
        self._cpu.add(self._now_s(), finished, work_s, share)
        self._set_alarm()
        return finished

    def set_cpus(self, cpus: float) -> None:
        self._cpu.set_cpus(self._now_s(), cpus)
        self._set_alarm()

    def _now_s(self) -> float:
        now_s = self._clock.now_s()
        for pause in self.pauses:
            if pause.from_s <= now_s:
                self._cpu.stall(pause.from_s, min(pause.until_s, now_s))
        return now_s

    def _set_alarm(self) -> None:
        """A pause may be ended early, so a worker that is awake in one keeps looking."""
        now_s = self._clock.now_s()
        looks_s = [min(p.until_s, now_s + _LOOK_S) for p in self.pauses if p.from_s <= now_s < p.until_s]
        self._alarm.set(max([self._cpu.next_finish_s(), *looks_s]))

    def _release(self) -> None:
        for finished, time_s in self._cpu.advance(self._now_s()):
            finished.set_result(time_s)
        self._set_alarm()
