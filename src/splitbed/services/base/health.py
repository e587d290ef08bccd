"""The endpoints that every unit serves: /healthz, /readyz and /metrics."""

import threading
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import disable_created_metrics, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer


class _Quiet(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve_health(host: str, port: int, probes: dict[str, Callable[[], bool]]) -> int:
    """Serve on a thread, and return the port."""
    disable_created_metrics()
    metrics = make_wsgi_app(disable_compression=True)

    def application(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return metrics(environ, start_response)
        if path not in probes:
            status = "404 Not Found"
        else:
            status = "200 OK" if probes[path]() else "503 Service Unavailable"
        start_response(status, [("Content-Type", "text/plain")])
        return [status.encode()]

    server = make_server(host, port, application, ThreadingWSGIServer, _Quiet)
    threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()
    return server.server_port
