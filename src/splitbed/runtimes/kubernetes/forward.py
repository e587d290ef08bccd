"""A port on this host's loopback that leads to whichever pod has a role now."""

import contextlib
import selectors
import socket
import socketserver
import ssl
import threading

from websocket import ABNF, WebSocket

from splitbed.runtimes.driver.machine import LOOPBACK, allow_open_files
from splitbed.runtimes.kubernetes.cluster import FAILURES, Cluster
from splitbed.runtimes.kubernetes.pods import PodWatch, name_of

_BLOCK_BYTES = 2**16
_CLOSE_WITHIN_S = 0.1
# A connection takes two files. One forward may fill half of those allowed, so the others still answer.
_FILES_FOR_EACH = 4
# Each message starts with its channel's number, and each channel's first message only names the port.
_DATA, _ERRORS = b"\0", b"\1"


class Forward(socketserver.ThreadingTCPServer):
    """Each connection finds the pod anew, so the address outlives any pod, unlike kubectl's."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, cluster: Cluster, watch: PodWatch, role: str, port: int) -> None:
        super().__init__((LOOPBACK, 0), socketserver.BaseRequestHandler)
        self._cluster, self._watch, self._role, self._port = cluster, watch, role, port
        self._room = threading.Semaphore(allow_open_files() // _FILES_FOR_EACH)
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[_CLOSE_WITHIN_S], daemon=True).start()

    def finish_request(self, near: socket.socket, _: object) -> None:  # type: ignore[override]
        if (pod := self._watch.running(self._role)) is None or not self._room.acquire(blocking=False):
            return
        with contextlib.suppress(*FAILURES), contextlib.ExitStack() as undo:
            undo.callback(self._room.release)
            near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            far = self._cluster.dial(name_of(pod), self._port)
            undo.callback(far.shutdown)
            _relay(near, far)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def _relay(near: socket.socket, far: WebSocket) -> None:
    """Until either end closes. One thread does both directions, since a TLS socket is not safe for two."""
    unopened, wire = {_DATA, _ERRORS}, far.sock
    assert wire is not None
    with selectors.PollSelector() as selector:
        selector.register(near, selectors.EVENT_READ)
        selector.register(wire, selectors.EVENT_READ)
        while True:
            decrypted = isinstance(wire, ssl.SSLSocket) and wire.pending()
            if not decrypted and wire not in [key.fileobj for key, _ in selector.select()]:
                if not (block := near.recv(_BLOCK_BYTES)):
                    return
                far.send_binary(_DATA + block)
                continue
            opcode, message = far.recv_data(control_frame=True)
            if opcode == ABNF.OPCODE_CLOSE:
                return
            if opcode != ABNF.OPCODE_BINARY:
                continue
            channel, content = message[:1], message[1:]
            if channel in unopened:
                unopened.remove(channel)
            elif channel == _DATA:
                near.sendall(content)
            else:
                return
