"""An app behind the containers' HTTP contract, which counts tasks and misbehaves on request.

Quick tests run it on a thread. It is also the whole of the image that `app_images.probe_image` builds.
"""

import contextlib
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Server(ThreadingHTTPServer):
    def __init__(self, address, keep_alive=True, idle_s=None):
        handler = {"protocol_version": "HTTP/1.1" if keep_alive else "HTTP/1.0", "timeout": idle_s}
        super().__init__(address, type("Handler", (Handler,), handler))
        self.states, self.requests, self.connections = {}, [], []
        self.mishap = lambda method, ue, task: None
        self.more = lambda task: {}
        self.released = threading.Event()

    def handle_error(self, request, client_address):
        pass


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def serve(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.connections.append(self.connection)
        if self.path == "/ready":
            return self.answer(b"")
        ue, task = int(self.path.split("/")[2]), json.loads(body) if self.command == "POST" else {}
        server.requests.append(self.command)
        answer = b""
        if self.command == "POST":
            # Before any mishap, so that a task which fails has left its mark.
            seen = server.states[ue] = server.states.get(ue, 0) + 1
            answer = json.dumps({"seen": seen} | server.more(task)).encode()
        elif self.command == "GET":
            answer = str(server.states[ue]).encode()
        elif self.command == "PUT":
            server.states[ue] = int(body)
        else:
            server.states.pop(ue, None)
        return self.misbehave(server.mishap(self.command, ue, task), answer)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def misbehave(self, mishap, answer):
        if mishap == "crash":
            print("the probe crashes now", flush=True)
            os._exit(7)
        elif mishap == "hang":
            self.server.released.wait()
        elif mishap == "error":
            self.answer(b"out of order", 500)
        elif mishap == "truncated":
            self.answer(answer, length=len(answer) + 5)
            self.close_connection = True
        elif mishap == "endless":
            self.answer(b"", length=10**12)
            while True:
                self.wfile.write(bytes(2**20))
        elif mishap == "not-http":
            self.wfile.write(b"hello\r\n\r\n")
        else:
            self.answer(b"<html>" if mishap == "not-json" else answer)

    def answer(self, body, status=200, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def from_inside():
    """Who this process is, and every secret that it can find by itself or through another process."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        for folder in ("secrets", "bundle", "data", "var/run/secrets"):
            with contextlib.suppress(OSError):
                found += [str(path) for path in (process / "root" / folder).iterdir()]
        with contextlib.suppress(OSError):
            found += [name for name in (process / "environ").read_text().split("\0") if "SPLITBED_" in name]

    def limit(*names):
        files = (Path("/sys/fs/cgroup", name) for name in names)
        return next(file for file in files if file.exists()).read_text().strip()

    return {
        "user": [os.getuid(), os.getgid()],
        "capabilities": int(status["CapBnd"], 16) | int(status["CapEff"], 16),
        "no_new_privileges": int(status["NoNewPrivs"]),
        "memory_bytes": limit("memory.max", "memory/memory.limit_in_bytes"),
        "most_threads": limit("pids.max", "pids/pids.max"),
        "secrets": found,
    }


def serve_in_a_container():
    """UE 1's tasks 2, 6 and 10 crash it, hang one request, and hang it all."""
    server = Server(("0.0.0.0", int(os.environ["PORT"])))

    def mishap(method, ue, task):
        number = task.get("number") if ue == 1 else None
        if number == 10:
            server.shutdown()
        return {2: "crash", 6: "hang", 10: "hang"}.get(number)

    server.mishap, server.more = mishap, lambda task: from_inside() if task["number"] == 0 else {}
    print("the probe listens", flush=True)
    server.serve_forever()
    time.sleep(3600)


if __name__ == "__main__":
    serve_in_a_container()
