"""A user's container as an app. Its HTTP contract is in docs/containers.md.

The container's state is opaque, so it is fetched after each task and saved as one key. Everything that
splitbed does for an app's keys then holds for it too, and it may be given its state back at any time.
"""

import http.client
import json
from typing import Any

from splitbed.apps.api import App, AppState, AppTask
from splitbed.apps.calls import MAX_RESULT_LENGTH, TIMEOUT, AppFailure
from splitbed.apps.state import MAX_VALUE_BYTES
from splitbed.world.values import to_json

_KEY = "state"
_BROKEN = (OSError, http.client.HTTPException)
_SHOWN_BYTES = 200


class Container(App):
    """Args: timeout_s: For each step of a request."""

    def __init__(self, port: int, timeout_s: float) -> None:
        self._port, self._timeout_s = port, timeout_s
        self._connection = self._new_connection()
        self._held: dict[int, bytes] = {}
        """What the container is known to hold. Only while one connection lasts: it may have restarted."""

    def answers(self) -> bool:
        """On a connection of its own, since a server that hangs on one may still serve others."""
        connection = self._new_connection()
        try:
            connection.request("GET", "/ready")
            return connection.getresponse().status < 500
        except _BROKEN:
            return False
        finally:
            connection.close()

    def handle(self, state: AppState, task: AppTask) -> Any:
        fields = {"id": task.id} | {name: getattr(task, name) for name in AppTask.__slots__}
        self.give(task.ue, state.get(_KEY, b""), confirm=False)
        try:
            answer = self._post(task.ue, fields)
        except _Closed:
            # Servers close idle connections. With its state given again, the task still counts once.
            self.give(task.ue, state.get(_KEY, b""))
            answer = self._post(task.ue, fields)
        try:
            result = json.loads(answer) if answer.strip() else None
        except (ValueError, RecursionError):
            raise AppFailure(f"the container's result is not JSON: {answer[:_SHOWN_BYTES]!r}") from None
        state[_KEY] = held = self._request("GET", f"/ues/{task.ue}/state", most_bytes=MAX_VALUE_BYTES)
        if self._connection.sock:
            self._held[task.ue] = held
        return result

    def receive(self, state: AppState, ue: int) -> None:
        self.give(ue, state.get(_KEY, b""))

    def drop(self, ue: int) -> None:
        self.give(ue, b"")
        self._held.pop(ue, None)

    def give(self, ue: int, content: bytes, confirm: bool = True) -> None:
        """Without `confirm`, nothing is sent to a container that is known to hold this."""
        if not confirm and self._held.get(ue) == content:
            return
        self._held.pop(ue, None)
        request = ("PUT", f"/ues/{ue}/state", content) if content else ("DELETE", f"/ues/{ue}/state", None)
        try:
            self._request(*request)
        except _Closed:
            self._request(*request)
        if self._connection.sock:
            self._held[ue] = content

    def close(self) -> None:
        self._connection.close()
        self._held.clear()

    def _post(self, ue: int, fields: dict[str, Any]) -> bytes:
        self._held.pop(ue, None)
        return self._request("POST", f"/ues/{ue}/tasks", to_json(fields).encode())

    def _request(
        self, method: str, path: str, body: bytes | None = None, most_bytes: int = 4 * MAX_RESULT_LENGTH
    ) -> bytes:
        connection, asked = self._connection, f"the container's {method} {path}"
        reused, kind = bool(connection.sock), "json" if method == "POST" else "octet-stream"
        try:
            connection.request(method, path, body, {"Content-Type": f"application/{kind}"} if body else {})
            response = connection.getresponse()
            content = response.read(most_bytes + 1)
            if len(content) > most_bytes:
                raise http.client.HTTPException(f"the answer is over {most_bytes // 10**6} MB")
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
        except _BROKEN as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise AppFailure(f"{asked} did not answer in {self._timeout_s:g} s", TIMEOUT) from None
            failure = _Closed if reused and isinstance(error, ConnectionError) else AppFailure
            raise failure(f"{asked} failed: {type(error).__name__}: {error}") from None
        if not connection.sock:
            self._held.clear()
        if response.status // 100 != 2 and (method, response.status) != ("DELETE", 404):
            raise AppFailure(f"{asked} answered {response.status}: {content[:_SHOWN_BYTES]!r}")
        return content

    def _new_connection(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self._port, timeout=self._timeout_s)


class _Closed(AppFailure):
    """A connection that had been idle was found closed."""
