"""Where a local testbed's time goes: each unit's CPU and wake-ups, beside the cost of one bare wake-up."""

import multiprocessing
import socket
import statistics
import time
from pathlib import Path

import pandas as pd
import psutil

_IDLE_S = 0.01


def unit_counters() -> pd.DataFrame:
    """By role: the ms that its threads have run, and how often they have slept and been woken."""
    rows = []
    for process in psutil.Process().children(recursive=True):
        unit = "redis" if "redis" in process.name() else process.environ().get("SPLITBED_UNIT", "other")
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            status = dict(
                line.split(":\t") for line in (thread / "status").read_text().splitlines() if ":\t" in line
            )
            cpu_ms = int((thread / "schedstat").read_text().split()[0]) / 1e6
            rows.append((unit.partition("-")[0], cpu_ms, int(status["voluntary_ctxt_switches"])))
    return pd.DataFrame(rows, columns=["role", "cpu_ms", "wake_ups"]).groupby("role").sum()


def _echo(end: socket.socket) -> None:
    while end.send(end.recv(1)):
        pass


def bare_wake_up_ms(rounds: int = 300) -> float:
    """One byte to an idle Python process that does nothing but answer: half of the round trip."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as near,
    ):
        echo = multiprocessing.get_context("spawn").Process(
            target=_echo, args=[server.accept()[0]], daemon=True
        )
        echo.start()
        times_s = []
        for _ in range(rounds):
            time.sleep(_IDLE_S)
            start_s = time.perf_counter()
            near.send(b"x")
            near.recv(1)
            times_s.append(time.perf_counter() - start_s)
        echo.kill()
    return statistics.median(times_s) / 2 * 1e3
