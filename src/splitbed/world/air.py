"""The transmissions under way on the radio."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from splitbed.scenario.radio import Radio
from splitbed.scenario.traces.data import Floats
from splitbed.world.coverage import Coverage
from splitbed.world.energy import radio_energy_j
from splitbed.world.radio import MIN_RATE_BPS, TracedUplink, rate_bps

_Group = tuple[int, int]
"""Senders whose rates depend on each other: a channel and, under `shared`, a cell. Or -1 and a lone UE."""


class Sent(NamedTuple):
    ue: int
    finished_s: float
    energy_j: float


@dataclass(slots=True)
class _Sender:
    ue: int
    bits: float
    channel: int
    power_w: float
    since_s: float
    """The bits and the energy are as of then."""
    energy_j: float = 0.0
    rate_bps: float = 0.0
    """0 while it waits, for a cell or for a handover's end."""
    due_s: float = inf
    """When it ends, or stops waiting."""
    group: _Group = (-1, -1)


class Air:
    """At most one transmission a UE. A group's rates change whenever one of its own starts or ends."""

    def __init__(self, radio: Radio, coverage: Coverage, traced: Mapping[int, TracedUplink] = {}) -> None:
        self._radio, self._coverage, self._traced = radio, coverage, traced
        self._senders: dict[int, _Sender] = {}
        self._groups: dict[_Group, dict[int, _Sender]] = {}
        self._first: dict[_Group, _Sender] = {}
        """Of each group, to be due."""
        self._sent: list[Sent] = []
        self._take_coverage()

    def start(self, now_s: float, ue: int, bits: float, channel: int, power_w: float) -> None:
        self._run_to(now_s)
        sender = self._senders[ue] = _Sender(ue, bits, channel, power_w, now_s)
        self._share_out(self._join(sender, now_s), now_s)

    def set_power(self, now_s: float, power_w: Floats) -> None:
        """Give every UE's power. It applies at once."""
        self._regroup(now_s, power_w)

    def refresh(self, now_s: float) -> None:
        """Call after the coverage has changed. A sender left without a cell stalls until cancelled."""
        self._regroup(now_s, None)

    def cancel(self, now_s: float, ue: int) -> float:
        """Drop a transmission that `advance` has not yet returned, and give the energy it took."""
        self._run_to(now_s)
        if ue in self._senders:
            return self._leave(self._senders.pop(ue), now_s)
        energy_j = sum(sent.energy_j for sent in self._sent if sent.ue == ue)
        self._sent = [sent for sent in self._sent if sent.ue != ue]
        return energy_j

    def next_finish_s(self) -> float:
        """When to call `advance` next. Infinite when nothing is on its way."""
        if self._sent:
            return self._sent[0].finished_s
        return min((sender.due_s for sender in self._first.values()), default=inf)

    def advance(self, now_s: float) -> list[Sent]:
        """The transmissions that have ended by now, in that order."""
        self._run_to(now_s)
        sent, self._sent = self._sent, []
        return sent

    def bits_left(self, now_s: float) -> Floats:
        self._run_to(now_s)
        bits = np.zeros(len(self._cell))
        for ue, sender in self._senders.items():
            self._send_until(sender, now_s)
            bits[ue] = sender.bits
        return bits

    def _take_coverage(self) -> None:
        coverage = self._coverage
        self._cell, self._gain, self._silent_until_s = coverage.cell, coverage.gain, coverage.silent_until_s

    def _regroup(self, now_s: float, power_w: Floats | None) -> None:
        self._run_to(now_s)
        self._take_coverage()
        self._groups, self._first = {}, {}
        for sender in self._senders.values():
            self._send_until(sender, now_s)
            sender.power_w = sender.power_w if power_w is None else power_w.item(sender.ue)
            self._join(sender, now_s)
        for group in self._groups:
            self._share_out(group, now_s)

    def _join(self, sender: _Sender, now_s: float) -> _Group:
        ue, cell = sender.ue, self._cell.item(sender.ue)
        if cell < 0 or now_s < self._silent_until_s.item(ue) or ue in self._traced:
            sender.group = -1, ue
        else:
            sender.group = sender.channel, cell if self._radio.model == "shared" else 0
        self._groups.setdefault(sender.group, {})[ue] = sender
        return sender.group

    def _leave(self, sender: _Sender, now_s: float) -> float:
        self._send_until(sender, now_s)
        del self._groups[sender.group][sender.ue]
        self._share_out(sender.group, now_s)
        return sender.energy_j

    def _share_out(self, group: _Group, now_s: float) -> None:
        if not (senders := list(self._groups[group].values())):
            del self._groups[group], self._first[group]
            return
        if group[0] < 0:
            self._send_alone(senders[0], now_s)
        else:
            for sender, bps in zip(senders, self._rates_bps(senders), strict=True):
                self._send_until(sender, now_s)
                sender.rate_bps = max(bps, MIN_RATE_BPS)
                sender.due_s = now_s + sender.bits / sender.rate_bps
        self._first[group] = min(senders, key=lambda sender: sender.due_s)

    def _rates_bps(self, senders: list[_Sender]) -> list[float]:
        if len(senders) == 1:
            ue, power_w = senders[0].ue, senders[0].power_w
            return [float(rate_bps(self._radio, power_w * self._gain.item(ue, self._cell.item(ue))))]
        ues = [sender.ue for sender in senders]
        received_w, cell = self._gain[ues] * [[sender.power_w] for sender in senders], self._cell[ues]
        signal_w = received_w[np.arange(len(ues)), cell]
        return rate_bps(self._radio, signal_w, received_w.sum(axis=0)[cell] - signal_w, len(ues)).tolist()

    def _send_alone(self, sender: _Sender, now_s: float) -> None:
        silent_until_s = inf if self._cell.item(sender.ue) < 0 else self._silent_until_s.item(sender.ue)
        if now_s < silent_until_s:
            sender.rate_bps, sender.due_s = 0.0, silent_until_s
        else:
            mbps, ahead_s = self._traced[sender.ue]
            sender.rate_bps, sender.power_w = inf, self._radio.max_power_w
            sender.due_s = mbps.finish_s(now_s + ahead_s, sender.bits / 1e6) - ahead_s

    def _send_until(self, sender: _Sender, now_s: float) -> None:
        since_s, sender.since_s = sender.since_s, now_s
        if sender.rate_bps:
            sent_bits = sender.rate_bps * (now_s - since_s)
            if sender.ue in self._traced:
                mbps, ahead_s = self._traced[sender.ue]
                sent_bits = 1e6 * (mbps.total_by(now_s + ahead_s) - mbps.total_by(since_s + ahead_s))
            sender.bits = max(0.0, sender.bits - sent_bits)
            sender.energy_j += radio_energy_j(sender.power_w, now_s - since_s)

    def _run_to(self, now_s: float) -> None:
        while self._first:
            sender = min(self._first.values(), key=lambda first: first.due_s)
            if (due_s := sender.due_s) > now_s:
                return
            energy_j = self._leave(sender, due_s)
            if sender.rate_bps:
                del self._senders[sender.ue]
                self._sent.append(Sent(sender.ue, due_s, energy_j))
            else:
                self._share_out(self._join(sender, due_s), due_s)
