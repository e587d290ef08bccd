"""A release that lasts as long as the command which installed it: a testbed's, or a sweep's."""

import base64
import contextlib
import sys
import time
from collections.abc import Callable
from typing import Any

from kubernetes.client import AppsV1Api

from splitbed.errors import RunError
from splitbed.runtimes.kubernetes import access
from splitbed.runtimes.kubernetes.cluster import FAILURES, selector
from splitbed.runtimes.kubernetes.forward import Forward
from splitbed.runtimes.kubernetes.helm import Release
from splitbed.runtimes.kubernetes.pods import PodWatch, role_of

_GONE_WITHIN_S = 60.0


class Installation:
    """`undo` removes all that it makes. Its methods raise the cluster's FAILURES.

    Args:
        on_left: Told why the release could not be removed.
    """

    def __init__(
        self,
        name: str,
        context: str,
        undo: contextlib.ExitStack,
        on_left: Callable[[str], object] = lambda _: None,
    ) -> None:
        self.cluster, self._undo, self._on_left = access.connect(context), undo, on_left
        self.release = Release(name, context, self.cluster.namespace)
        self.release.remove_abandoned()
        undo.enter_context(self.release.lease())
        self.watch = PodWatch(self.cluster, name)
        undo.callback(self.watch.close)
        undo.callback(self._remove)

    def secret(self, key: str) -> str:
        cluster = self.cluster
        secret = cluster.call(cluster.core.read_namespaced_secret, name=f"{self.release.name}-secrets")
        return base64.b64decode(secret["data"][key]).decode()

    def forward(self, role: str, port: int) -> Forward:
        return self._undo.enter_context(contextlib.closing(Forward(self.cluster, self.watch, role, port)))

    def deployments(self) -> list[dict[str, Any]]:
        find = AppsV1Api(self.cluster.api).list_namespaced_deployment
        return self.cluster.call(find, label_selector=selector(self.release.name))["items"]

    def refusals(self, roles: set[str]) -> list[str]:
        """A pod that a quota or a policy refuses never exists, so only its Deployment can tell."""
        if roles <= {role_of(pod) for pod in self.watch.pods.values()}:
            return []
        with contextlib.suppress(*FAILURES):
            return [
                f"the cluster refuses a pod: {condition['message']}"
                for deployment in self.deployments()
                for condition in deployment["status"].get("conditions", ())
                if condition["type"] == "ReplicaFailure" and role_of(deployment) in roles
            ]
        return []

    def _remove(self) -> None:
        """The results must be saved even if the cluster has gone away, so that is only reported."""
        try:
            self.release.uninstall()
        except RunError as error:
            print(f"warning: {error}", file=sys.stderr)
            self._on_left(f"{error}\n")
            return
        give_up_s = time.monotonic() + _GONE_WITHIN_S
        while self.watch.pods and time.monotonic() < give_up_s:
            time.sleep(0.1)
