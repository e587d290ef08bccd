"""What a hop costs with a default Celery chain, and with nothing but a socket."""

import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from celery import Celery, chain

from splitbed.runtimes.driver.machine import find_program, free_ports
from splitbed.services.transport.wire import new_socket

HOPS = 6
CHAINS = 12
ECHOES = 200

app = Celery("hop_baselines")


@app.task
def relay(message: tuple[bytes, list[float]]) -> tuple[bytes, list[float]]:
    return message[0], [*message[1], time.time()]


def celery_chain_ms(sizes: Sequence[int]) -> list[float]:
    """Two workers with default settings pass the tensor to and fro in the message, as chains do."""
    url = f"redis://127.0.0.1:{(port := free_ports(1)[0])}"
    os.environ.update(CELERY_BROKER_URL=url, CELERY_RESULT_BACKEND=url, C_FORCE_ROOT="1")
    worker = [sys.executable, "-m", "celery", "-A", "hop_baselines", "worker", "--concurrency=1"]
    with tempfile.TemporaryDirectory() as folder:
        redis = [
            str(find_program("redis-server")),
            "--bind",
            "127.0.0.1",
            "--port",
            str(port),
            "--dir",
            folder,
        ]
        commands = [redis, *([*worker, "-Q", queue, "-n", queue] for queue in "ab")]
        processes = [
            subprocess.Popen(
                command, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            for command in commands
        ]
        try:
            time.sleep(3)
            return [_time_chains(size) for size in sizes]
        finally:
            for process in reversed(processes):
                process.terminate()
                process.wait()


def _time_chains(size: int) -> float:
    hops_s = []
    for _ in range(CHAINS):
        steps = chain(*(relay.s().set(queue="ab"[hop % 2]) for hop in range(HOPS + 1)))
        _, stamps_s = steps((os.urandom(size), [])).get(timeout=60)
        hops_s += [after - before for before, after in pairwise(stamps_s)]
    return statistics.median(hops_s) * 1e3


def _echo(port: int, size: int) -> None:
    buffer = bytearray(size)
    with new_socket() as peer:
        peer.setblocking(True)
        peer.connect(("127.0.0.1", port))
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while peer.recv_into(buffer, size, socket.MSG_WAITALL):
            peer.sendall(buffer)


def raw_tcp_ms(size: int) -> float:
    """Half a round trip between two processes on a persistent connection of the kind that units use."""
    buffer, trips_s = bytearray(os.urandom(size)), []
    with new_socket() as server:
        server.setblocking(True)
        server.bind(("127.0.0.1", 0))
        server.listen()
        multiprocessing.Process(target=_echo, args=(server.getsockname()[1], size), daemon=True).start()
        with server.accept()[0] as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for _ in range(ECHOES):
                start_s = time.perf_counter()
                peer.sendall(buffer)
                peer.recv_into(buffer, size, socket.MSG_WAITALL)
                trips_s.append(time.perf_counter() - start_s)
    return statistics.median(trips_s) / 2 * 1e3
