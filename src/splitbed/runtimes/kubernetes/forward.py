"""A port on this host's loopback that leads to whichever pod has a role now."""

import contextlib
import socket
import socketserver
import threading

from splitbed.runtimes.kubernetes.cluster import FAILURES, Cluster
from splitbed.runtimes.kubernetes.pods import PodWatch, name_of

_BLOCK_BYTES = 2**16
_CLOSE_WITHIN_S = 0.1


class Forward(socketserver.ThreadingTCPServer):
    """Each connection finds the pod anew, so the address outlives any pod, unlike kubectl's."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, cluster: Cluster, watch: PodWatch, role: str, port: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self._cluster, self._watch, self._role, self._port = cluster, watch, role, port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[_CLOSE_WITHIN_S], daemon=True).start()

    def finish_request(self, near: socket.socket, _: object) -> None:  # type: ignore[override]
        if (pod := self._watch.running(self._role)) is None:
            return
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            contextlib.suppress(*FAILURES),
            contextlib.closing(self._cluster.dial(name_of(pod), self._port)) as far,
        ):
            threading.Thread(target=_copy, args=[near, far], daemon=True).start()
            _copy(far, near)
            # The kubernetes library prints a traceback if it finds this end closed with data still to come.
            while far.recv(_BLOCK_BYTES):
                pass

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while block := source.recv(_BLOCK_BYTES):
            target.sendall(block)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
