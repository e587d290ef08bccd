"""The `k8s` runtime: installs the chart, uploads the bundle and forwards the ports."""

import contextlib
import logging
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from splitbed.errors import InputError, RunError
from splitbed.runtimes.driver.app_containers import port_problems
from splitbed.runtimes.driver.blueprint import API_PORT, PROMETHEUS_PORT, agent_limits, app_limits
from splitbed.runtimes.driver.client import ControlClient
from splitbed.runtimes.driver.testbed import Options, Testbed
from splitbed.runtimes.kubernetes import access, bundle_server
from splitbed.runtimes.kubernetes.cluster import APP, APP_GUARD, FAILURES, UNIT_LABEL, Pod, explain
from splitbed.runtimes.kubernetes.installation import Installation
from splitbed.runtimes.kubernetes.pods import (
    Obstacles,
    container_statuses,
    is_ready,
    name_of,
    role_of,
    uid_of,
)
from splitbed.runtimes.kubernetes.supervise import BAD_INPUT, GAVE_UP, WARNING
from splitbed.runtimes.kubernetes.upload import pack, upload
from splitbed.runtimes.prepare import Prepared
from splitbed.scenario.model import Scenario

_ADD_ONS = {"prometheus": PROMETHEUS_PORT, "grafana": 3000, "locust": 8089}
"""A run goes on without them."""

_CHECK_EVERY_S = 1.0
_ADD_ONS_WITHIN_S = 45.0
_LOGS_AT_ONCE = 4


class KubernetesTestbed(Testbed):
    def __init__(self, prepared: Prepared, options: Options, logs: Path) -> None:
        super().__init__(prepared, options, logs)
        self._undo = contextlib.ExitStack()
        self._obstacles = Obstacles()
        self._checked_s = 0.0
        self._store_uid = ""
        self._warned = False

    @classmethod
    def problems(cls, options: Options) -> list[str]:
        return access.problems(options.context)

    @classmethod
    def scenario_problems(cls, scenario: Scenario) -> list[str]:
        return port_problems(scenario.service)

    def open(self) -> ControlClient:
        undo, context = self._undo, access.choose_context(self.options.context)
        archive = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="splitbed-")), "bundle.tar")
        pack(self.prepared, archive)
        try:
            self._installed = Installation(
                f"splitbed-{self.id}", context, undo, (self.logs / "helm.log").write_text
            )
            self._cluster, self._watch = self._installed.cluster, self._installed.watch
            undo.callback(self._save_all_logs)
            self._install()
        except FAILURES as error:
            raise RunError(
                f"the cluster of {context} could not set the testbed up: {explain(error)}"
            ) from error
        cancelled, uploader = threading.Event(), ThreadPoolExecutor(1)
        self._upload = uploader.submit(
            upload, archive, self._forward("store", bundle_server.PORT), self.token, cancelled
        )
        undo.callback(cancelled.set)
        if self.options.endless:
            self._await_add_ons()
        return ControlClient(self._forward("controller", API_PORT), self.token)

    def supervise(self, client: ControlClient, started: bool) -> None:
        """The supervisor runs in the cluster. This only looks for what would keep the run waiting."""
        if time.monotonic() - self._checked_s < _CHECK_EVERY_S:
            return
        self._checked_s = time.monotonic()
        if self._upload.done():
            self._upload.result()
        pods = [pod for pod in self._watch.pods.values() if role_of(pod) not in _ADD_ONS]
        if problems := self._obstacles.lasting(pods) + (
            [] if started else self._installed.refusals({"controller", "store"})
        ):
            raise InputError(*problems)
        for pod in pods:
            if UNIT_LABEL not in pod["metadata"]["labels"]:
                _check_exits(pod, started)
        self._check_store()
        if not self._warned and any(UNIT_LABEL in pod["metadata"]["labels"] for pod in pods):
            self._pass_on_warnings()

    def memory_mb(self) -> float | None:
        """Only metrics-server could tell, and kind and minikube come without it."""
        return None

    def close(self) -> None:
        self._undo.close()

    def _install(self) -> None:
        cluster, options = self._cluster, self.options
        knows_classes = access.may(cluster, "list", "storage.k8s.io", "storageclasses", namespaced=False)
        defaults = {
            "prometheus": {"enabled": options.monitoring},
            "grafana": {"enabled": options.monitoring and options.endless},
            "locust": {"enabled": False},
            "resize": {"enabled": access.may(cluster, "patch", "", "pods/resize")},
            "resources": {
                part: {"limits": {"memory": f"{limits.memory_mib}Mi"}}
                for part, limits in (("agent", agent_limits()), (APP, app_limits()))
            },
            "store": {"volume": "auto" if knows_classes else "pod"},
        }
        fixed = {"scenario.upload": True, "scenario.endless": options.endless, "secret.existing": ""}
        self._installed.release.install(defaults, fixed)
        self.token = self._installed.secret("token")
        self.addresses["Gateway"] = self._forward("ue", API_PORT)
        deployed = {role_of(deployment) for deployment in self._installed.deployments()}
        for role, port in _ADD_ONS.items():
            if role in deployed:
                self.addresses[role.title()] = self._forward(role, port)

    def _await_add_ons(self) -> None:
        """A user is about to open them, so one that cannot start gets the cause in place of its address."""
        give_up_s = time.monotonic() + _ADD_ONS_WITHIN_S
        waiting = {role: Obstacles() for role in _ADD_ONS if role.title() in self.addresses}
        while waiting and time.monotonic() < give_up_s:
            time.sleep(_CHECK_EVERY_S)
            for role in list(waiting):
                pods = [pod for pod in self._watch.pods.values() if role_of(pod) == role]
                causes = self._installed.refusals({role}) + waiting[role].lasting(pods)
                causes += [stop for pod in pods for stop in _stops(pod)]
                if causes:
                    self.addresses[role.title()] = f"not running: {causes[0]}"
                if causes or any(map(is_ready, pods)):
                    del waiting[role]
        for role in waiting:
            self.addresses[role.title()] += " (its pod is not ready yet; see `kubectl get pods`)"

    def _forward(self, role: str, port: int) -> str:
        return self._installed.forward(role, port).url

    def _pass_on_warnings(self) -> None:
        """The supervisor gives them before it makes the first pod."""
        self._warned = True
        for pod in (pod for pod in self._watch.pods.values() if role_of(pod) == "controller"):
            for line in self._cluster.log(name_of(pod), "supervisor").splitlines():
                if line.startswith(WARNING):
                    logging.getLogger(__name__).warning("%s", line)

    def _check_store(self) -> None:
        pod = self._watch.running("store")
        if pod is None or any("persistentVolumeClaim" in volume for volume in pod["spec"]["volumes"]):
            return
        self._store_uid = self._store_uid or uid_of(pod)
        if uid_of(pod) != self._store_uid:
            raise RunError(
                "Redis's pod was replaced, and the run's state went with it. "
                "A default StorageClass, or the chart's store.storageClass, would keep it."
            )

    def _save_all_logs(self) -> None:
        with ThreadPoolExecutor(_LOGS_AT_ONCE) as pool:
            list(pool.map(self._save_logs, self._watch.pods.values()))

    def _save_logs(self, pod: Pod) -> None:
        for status in container_statuses(pod):
            name = pod["metadata"]["labels"].get(UNIT_LABEL, status["name"])
            name += f"-{status['name']}" if status["name"] in (APP, APP_GUARD) else ""
            (self.logs / f"{name}.log").write_text(self._cluster.log(name_of(pod), status["name"]), "utf-8")


def _last_end(status: dict[str, Any]) -> dict[str, Any]:
    return status["state"].get("terminated") or status.get("lastState", {}).get("terminated") or {}


def _stops(pod: Pod) -> list[str]:
    return [
        f"{status['name']} stopped ({end['reason']}). The end of its log:\n{end.get('message', '').strip()}"
        for status in container_statuses(pod)
        if (end := _last_end(status)).get("exitCode")
    ]


def _check_exits(pod: Pod, started: bool) -> None:
    """Once the run has started, the kubelet may restart anything but a supervisor that has given up."""
    for status in container_statuses(pod):
        code, message = _last_end(status).get("exitCode"), _last_end(status).get("message", "").strip()
        if status["name"] == "supervisor" and code in (BAD_INPUT, GAVE_UP):
            raise InputError(message) if code == BAD_INPUT else RunError(message)
    if not started and (stops := _stops(pod)):
        raise RunError(stops[0])
