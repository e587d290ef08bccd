"""One namespace of one cluster, and what its API's failures mean."""

import contextlib
import json
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Any

from kubernetes import client, stream
from kubernetes.client.exceptions import ApiException
from kubernetes.stream.ws_client import create_websocket, get_websocket_url
from urllib3.exceptions import HTTPError
from websocket import WebSocket, WebSocketException

Pod = dict[str, Any]
"""As the API gives it. The client's typed models cost far more CPU than the testbed can spare."""

FAILURES = (ApiException, HTTPError, WebSocketException, OSError)
ANSWER_S = 15

RELEASE_LABEL = "app.kubernetes.io/instance"
ROLE_LABEL = "splitbed/role"
UNIT_LABEL = "splitbed/unit"
NODE_LABEL = "splitbed/node"

APP, APP_GUARD = "app", "app-guard"
"""The containers that `service.image` adds to a service's pod."""
GPU = "nvidia.com/gpu"


def release_labels(release: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": "splitbed", RELEASE_LABEL: release}


def selector(release: str) -> str:
    return ",".join(f"{key}={value}" for key, value in release_labels(release).items())


def status_of(error: Exception) -> int:
    """The HTTP status, or 0 if no answer came."""
    return (isinstance(error, ApiException) and error.status) or 0


def is_refusal(error: Exception) -> bool:
    """Trying again would not help."""
    return status_of(error) in (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)


def explain(error: Exception) -> str:
    with contextlib.suppress(AttributeError, TypeError, ValueError, KeyError):
        return json.loads(error.body)["message"]  # type: ignore[attr-defined]
    return str(getattr(error, "reason", None) or error)


@dataclass(frozen=True)
class Cluster:
    configuration: client.Configuration
    namespace: str

    @cached_property
    def api(self) -> client.ApiClient:
        self.configuration.retries = 0  # Callers know better whether and when to try again.
        return client.ApiClient(self.configuration)

    @cached_property
    def core(self) -> client.CoreV1Api:
        return client.CoreV1Api(self.api)

    def raw(self, method: Any, *args: Any, timeout_s: float = ANSWER_S, **options: Any) -> bytes:
        response = method(*args, _preload_content=False, _request_timeout=timeout_s, **options)
        if response.status >= HTTPStatus.BAD_REQUEST:
            raise ApiException(response.status, response.reason, body=response.data.decode())
        return response.data

    def call(self, method: Any, **options: Any) -> dict[str, Any]:
        """A method of the client that acts in a namespace."""
        return json.loads(self.raw(method, namespace=self.namespace, **options))

    def log(self, pod: str, container: str) -> str:
        try:
            output = self.raw(self.core.read_namespaced_pod_log, pod, self.namespace, container=container)
        except FAILURES:
            return ""
        return output.decode(errors="replace")

    def execute(self, pod: str, container: str, command: list[str]) -> None:
        # `stream` alters the client that it is given, so each use has its own.
        with client.ApiClient(self.configuration) as api:
            session = stream.stream(
                client.CoreV1Api(api).connect_get_namespaced_pod_exec,
                pod,
                self.namespace,
                container=container,
                command=command,
                stderr=True,
                _preload_content=False,
            )
        with contextlib.closing(session):
            session.run_forever(ANSWER_S)
            if "Success" not in (outcome := session.read_channel(stream.ws_client.ERROR_CHANNEL)):
                raise OSError(outcome or "the command did not end in time")

    def dial(self, pod: str, port: int) -> WebSocket:
        """A port forward to the pod's loopback. The client's own relay fails past 1,024 open files."""
        url = f"{self.configuration.host}/api/v1/namespaces/{self.namespace}/pods/{pod}/portforward"
        bearer = self.configuration.auth_settings().get("BearerToken")
        headers = {"authorization": bearer["value"]} if bearer else {}
        return create_websocket(self.configuration, get_websocket_url(url, [("ports", port)]), headers)
