"""Which units are alive, going by their heartbeats."""

import time

from splitbed.control.rules import SILENT_AFTER_S
from splitbed.services.base.unit import HEARTBEAT_S
from splitbed.services.transport.messages import Heartbeat

_DEAF_AFTER_S = 4 * HEARTBEAT_S
_FORGET_AFTER_S = 60.0


class Roll:
    """The controller hears its own heartbeat through Redis. While it does not, silence proves nothing."""

    def __init__(self, own_identity: str) -> None:
        self._own_identity = own_identity
        self._latest: dict[str, tuple[Heartbeat, float]] = {}
        self._echo_s = 0.0
        self.listening_since_s = time.monotonic()

    def hear(self, heartbeat: Heartbeat) -> None:
        now_s = time.monotonic()
        if heartbeat.identity == self._own_identity:
            if now_s - self._echo_s > _DEAF_AFTER_S:
                self.listening_since_s = now_s
            self._echo_s = now_s
            self._latest = {
                unit: (beat, heard_s)
                for unit, (beat, heard_s) in self._latest.items()
                if beat.role != "service" or now_s - heard_s < _FORGET_AFTER_S
            }
        self._latest[heartbeat.unit] = heartbeat, now_s

    def forget(self, unit: str) -> None:
        self._latest.pop(unit, None)

    def last(self, unit: str) -> Heartbeat | None:
        return self._latest[unit][0] if unit in self._latest else None

    def is_silent(self, unit: str) -> bool:
        now_s = time.monotonic()
        heard_s = self._latest[unit][1] if unit in self._latest else 0.0
        can_hear = now_s - self._echo_s < _DEAF_AFTER_S
        return can_hear and now_s - max(heard_s, self.listening_since_s) > SILENT_AFTER_S

    def is_dead(self, identity: str) -> bool:
        """Silent, or its unit has since restarted."""
        unit = unit_of(identity)
        last = self.last(unit)
        return (last is not None and last.identity != identity) or self.is_silent(unit)

    def is_fresh(self, unit: str) -> bool:
        """Heard just now, rather than merely not yet taken for dead."""
        return unit in self._latest and time.monotonic() - self._latest[unit][1] < 2 * HEARTBEAT_S

    def is_ready(self, unit: str) -> bool:
        last = self.last(unit)
        return last is not None and last.ready and not self.is_silent(unit)

    def living(self, *roles: str) -> list[Heartbeat]:
        beats = (beat for beat, _ in self._latest.values() if not roles or beat.role in roles)
        return [beat for beat in beats if not self.is_silent(beat.unit)]


def unit_of(identity: str) -> str:
    return identity.partition(".")[0]
