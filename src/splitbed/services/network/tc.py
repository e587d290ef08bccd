"""Shaping by the kernel, in a container that has NET_ADMIN.

Each link is one HTB class with a TBF below it. A connection picks its class with SO_PRIORITY, so no filter is
needed, and Redis traffic and the ACKs of the opposite direction stay unshaped.

Delay is never the kernel's: netem's sits inside TCP's round trip, and slows a tensor beyond its link's rate.
"""

import logging
import socket
import subprocess

import psutil

from splitbed.errors import RunError

_LINE_RATE = "100gbit"
_UNLIMITED_MBPS = 90_000
_ETHERNET_BYTES = 14
_TCP_IP_BYTES = 52
# A bucket that fills up while a timer or the sender is late loses capacity, so it holds this much traffic.
_BURST_S = 0.02
_QUEUE_BYTES = 16 * 2**20


def class_id(link: int) -> int:
    return 1 << 16 | link + 1


def root_commands(device: str, links: int) -> list[str]:
    classes = (
        f"class add dev {device} parent 1: classid 1:{link + 1:x} htb rate {_LINE_RATE} burst 16m cburst 16m "
        "quantum 65536"
        for link in range(links)
    )
    return [f"qdisc add dev {device} root handle 1: htb", *classes]


def burst_bytes(rate_mbps: float, mtu: int) -> int:
    """The payload that a full bucket lets through at once. TBF drops a packet that it cannot hold."""
    return max(2 * mtu, round(rate_mbps * 1e6 / 8 * _BURST_S))


def rate_command(device: str, link: int, rate_mbps: float, mtu: int) -> str:
    """The rate is what the payload gets, as in user space, so headers come on top."""
    wire_per_payload = (mtu + _ETHERNET_BYTES) / (mtu - _TCP_IP_BYTES)
    return (
        f"qdisc replace dev {device} parent 1:{link + 1:x} handle {link + 2:x}: tbf "
        f"rate {rate_mbps * 1e6 * wire_per_payload:.0f}bit "
        f"burst {burst_bytes(rate_mbps, mtu) * wire_per_payload:.0f} limit {_QUEUE_BYTES}"
    )


def _run(commands: list[str]) -> str:
    """What tc complained of, if it failed."""
    done = subprocess.run(
        ["tc", "-batch", "-"], input="\n".join(commands) + "\n", text=True, capture_output=True
    )
    return done.stderr.strip() if done.returncode else ""


class TrafficControl:
    def __init__(self, device: str) -> None:
        self._device, self._mtu = device, psutil.net_if_stats()[device].mtu

    def set_up(self, links: int) -> str:
        """What tc complained of, if the kernel cannot shape."""
        clear = [f"qdisc del dev {self._device} root"]
        _run(clear)  # A restarted pod keeps its network, and the old qdiscs.
        unshaped = [rate_command(self._device, link, _UNLIMITED_MBPS, self._mtu) for link in range(links)]
        if complaint := _run(root_commands(self._device, links) + unshaped):
            _run(clear)
        return complaint

    def shape(self, link: int, rate_mbps: float | None) -> int | None:
        """Returns how many bytes of a message the kernel lets through unpaced, or None if it is all of them.

        The caller holds each message for the time that those bytes take, or small ones would cross for free.
        """
        if complaint := _run([rate_command(self._device, link, rate_mbps or _UNLIMITED_MBPS, self._mtu)]):
            raise RunError(f"tc cannot change the rate on {self._device}: {complaint}")
        return burst_bytes(rate_mbps, self._mtu) if rate_mbps else None


def traffic_control(host: str, links: int) -> TrafficControl | None:
    """For the device that has this address. None without HTB, TBF or the right to use them."""
    device = next(
        name
        for name, addresses in psutil.net_if_addrs().items()
        if any(address.family == socket.AF_INET and address.address == host for address in addresses)
    )
    control = TrafficControl(device)
    if complaint := control.set_up(links):
        logging.getLogger(__name__).warning("links are shaped in user space, since tc cannot: %s", complaint)
        return None
    return control
