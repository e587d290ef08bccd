"""A release's pods, as the supervisor sees them."""

import contextlib
import logging
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus

from splitbed.errors import InputError
from splitbed.runtimes.driver.app_containers import app_stopped
from splitbed.runtimes.driver.supervisor import Host
from splitbed.runtimes.kubernetes.cluster import (
    APP,
    APP_GUARD,
    FAILURES,
    UNIT_LABEL,
    Cluster,
    Pod,
    explain,
    is_refusal,
    status_of,
)
from splitbed.runtimes.kubernetes.manifest import RESIZABLE, Placement, cpu_limit, unit_pod
from splitbed.runtimes.kubernetes.pods import PodWatch, ended_containers, has_ended, name_of, uid_of
from splitbed.scenario.model import Scenario
from splitbed.services.base.settings import UnitSpec

DEPLOYED = {"controller": "controller", "redis": "store"}
"""The units that Deployments keep, with their pods' roles."""

# A container's first process is the chart's shell, which these signals spare, and which knows these files.
# Beside an app it is not the first, so a kill ends the pod, which is then made anew.
_KILL = "touch /tmp/killed /tmp/held; kill -KILL -1; true"
_PAUSE = "kill -STOP -1"
_REVIVE = "rm -f /tmp/held; kill -CONT -1; true"

_WITHOUT_TC = ". With the chart's tc.enabled=false, no pod needs a capability."

_RETRY_S = 1.0
_REVIVE_RETRIES = 30
_LAST_CHARACTERS = 20_000
# Each resize is work for the API server, the kubelet and runc, which may share cores with the testbed.
_RESIZE_EVERY_S = 5.0

_log = logging.getLogger(__name__)


@dataclass
class _Birth:
    """A pod that is wanted, until the watch shows it."""

    unit: UnitSpec
    uid: str = ""
    try_at_s: float = 0.0


class Pods(Host):
    """It knows pods only from the watch, so a new supervisor carries on where the last one stopped."""

    def __init__(
        self,
        cluster: Cluster,
        watch: PodWatch,
        release: str,
        scenario: Scenario,
        placement: Placement,
        may_resize: bool,
    ) -> None:
        self._cluster, self._watch, self._release = cluster, watch, release
        self._scenario, self._placement, self._may_resize = scenario, placement, may_resize
        self._births: dict[str, _Birth] = {}
        self._killed: set[str] = set()
        self._removed_uids: set[str] = set()
        self._orders: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
        """What takes a kubelet's time is done on the unit's own thread, in turn."""
        self._peak_shares: dict[str, float] = {}
        self._resized_s = time.monotonic()
        self._resizes = 0

    def observed(self) -> dict[str, bool]:
        pods = self._unit_pods()
        for birth in list(self._births.values()):
            self._deliver(birth, pods.get(birth.unit.name))
        self._removed_uids &= {uid_of(pod) for pod in pods.values()}
        states = {name: not has_ended(pod) for name, pod in pods.items()}
        return states | dict.fromkeys([*DEPLOYED, *self._births], True) | dict.fromkeys(self._killed, False)

    def start(self, unit: UnitSpec) -> None:
        pod = self._pod(unit.name)
        if unit.name in self._killed:
            self._killed.remove(unit.name)
            self.resume(unit.name)
        if unit.name not in DEPLOYED and (pod is None or has_ended(pod)):
            self._births[unit.name] = _Birth(unit)

    def remove(self, name: str) -> None:
        self._births.pop(name, None)
        self._killed.discard(name)
        if (pod := self._pod(name)) and uid_of(pod) not in self._removed_uids:
            self._removed_uids.add(uid_of(pod))
            self._order(name, lambda: self._discard(name, pod))
        self._orders.pop(name, None)

    def kill(self, name: str) -> None:
        self._births.pop(name, None)
        if (pod := self._pod(name)) and _has_app(pod):
            self._order(name, lambda: self._end_with_app(name, pod))
        else:
            self._killed.add(name)
            self._order(name, lambda: self._run_script(name, _KILL))

    def pause(self, name: str) -> None:
        self._order(name, lambda: self._run_script(name, _PAUSE))

    def resume(self, name: str) -> None:
        self._order(name, lambda: self._revive(name))

    def end_faults(self) -> None:
        """An earlier supervisor may have died before one of its faults was over."""
        if units := self._unit_pods():
            for name in [*DEPLOYED, *units]:
                self.resume(name)

    def log(self, name: str) -> str:
        if (pod := self._pod(name)) is None:
            return "(its pod was deleted)"
        said = [self._log_of(pod, _container(name)), pod["status"].get("message", "")]
        if _has_app(pod):
            of_app, ended = f"{self._log_of(pod, APP)}\n{self._log_of(pod, APP_GUARD)}", ended_containers(pod)
            if APP in ended and _container(name) not in ended:
                said.append(app_stopped(self._scenario.service, of_app))
            elif of_app.strip():
                said.insert(0, textwrap.indent(of_app.strip(), "app: "))
        return "\n".join(filter(None, said))

    def _log_of(self, pod: Pod, container: str) -> str:
        output = self._cluster.log(name_of(pod), container).rstrip()
        end = ended_containers(pod).get(container, {})
        if end.get("reason") == "OOMKilled":
            output += "\nIt ran out of memory."
        elif end and container == APP:
            output += f"\nIt exited with code {end['exitCode']}. {end.get('message', '')}"
        return output.strip()

    def grant_cpu(self, shares: dict[str, float]) -> None:
        for node, share in shares.items():
            self._peak_shares[node] = max(share, self._peak_shares.get(node, 0.0))
        if not self._may_resize or time.monotonic() - self._resized_s < _RESIZE_EVERY_S:
            return
        self._resized_s, peaks, self._peak_shares = time.monotonic(), self._peak_shares, {}
        due = []
        for node in (node.name for node in self._scenario.nodes):
            worker = UnitSpec(f"worker-{node}", "worker", node)
            pod, limit = self._pod(worker.name), cpu_limit(self._scenario, worker, peaks.get(node, 0.0))
            if pod and limit and _resizable_limit(pod) not in (None, limit):
                due.append((name_of(pod), limit))
        if due:
            self._resizes += 1
            self._resize(*due[self._resizes % len(due)])

    def _resize(self, pod: str, limit: str) -> None:
        """A cluster that cannot resize keeps the first limit, which already covers the whole node."""
        change = {"spec": {"containers": [{"name": "worker", "resources": {"limits": {"cpu": limit}}}]}}
        with contextlib.suppress(*FAILURES):
            self._cluster.call(
                self._cluster.core.patch_namespaced_pod_resize,
                name=pod,
                body=change,
                _content_type="application/strategic-merge-patch+json",
            )

    def _unit_pods(self) -> dict[str, Pod]:
        """Those that a supervisor made. Labels alone would also match a copy, as `kubectl debug` makes."""
        return {
            unit: pod
            for name, pod in self._watch.pods.items()
            if (unit := pod["metadata"]["labels"].get(UNIT_LABEL)) and name == f"{self._release}-{unit}"
        }

    def _pod(self, name: str) -> Pod | None:
        return self._watch.running(DEPLOYED[name]) if name in DEPLOYED else self._unit_pods().get(name)

    def _deliver(self, birth: _Birth, pod: Pod | None) -> None:
        unit, core = birth.unit, self._cluster.core
        if pod and (uid_of(pod) == birth.uid or not has_ended(pod)):
            del self._births[unit.name]
            return
        if time.monotonic() < birth.try_at_s:
            return
        birth.try_at_s = time.monotonic() + _RETRY_S
        try:
            if pod:
                self._discard(unit.name, pod)
            templates = self._cluster.call(core.read_namespaced_config_map, name=f"{self._release}-pods")
            body = unit_pod(templates, self._scenario, unit, self._placement)
            birth.uid = uid_of(self._cluster.call(core.create_namespaced_pod, body=body))
        except FAILURES as error:
            if is_refusal(error):
                remedy = _WITHOUT_TC if "NET_ADMIN" in explain(error) else ""
                refusal = f"the cluster refuses the pod of {unit.name}: {explain(error)}{remedy}"
                raise InputError(refusal) from error
            _log.warning("no pod for %s yet: %s", unit.name, explain(error))

    def _discard(self, name: str, pod: Pod) -> None:
        """Its log would go with it, so the end of that is passed on."""
        if last_words := self.log(name):
            _log.warning("%s said:\n%s", name, last_words[-_LAST_CHARACTERS:])
        try:
            self._cluster.call(
                self._cluster.core.delete_namespaced_pod,
                name=name_of(pod),
                body={"preconditions": {"uid": uid_of(pod)}},
            )
        except FAILURES as error:
            if status_of(error) not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                self._removed_uids.discard(uid_of(pod))
                raise

    def _run_script(self, name: str, script: str) -> None:
        if (pod := self._pod(name)) is None or (name not in DEPLOYED and has_ended(pod)):
            return
        if pod["status"].get("phase") == "Running":
            # An app's image may have no shell, so its guard signals it. The service goes first, so that it
            # never takes the fault for a failure of its app.
            for container in (_container(name), APP_GUARD) if _has_app(pod) else (_container(name),):
                self._cluster.execute(name_of(pod), container, ["sh", "-c", script])
        elif script == _KILL:
            self._discard(name, pod)  # It has no process to kill yet, and must not get one.

    def _end_with_app(self, name: str, pod: Pod) -> None:
        with contextlib.suppress(*FAILURES):  # The command can die with its container.
            self._run_script(name, _KILL)
        self._discard(name, pod)

    def _revive(self, name: str) -> None:
        """Unlike a kill or a pause that fails, this one would never be made good."""
        for _ in range(_REVIVE_RETRIES):
            with contextlib.suppress(*FAILURES):
                self._run_script(name, _REVIVE)
                return
            time.sleep(_RETRY_S)
        self._run_script(name, _REVIVE)

    def _order(self, name: str, work: Callable[[], None]) -> None:
        def carry_out() -> None:
            try:
                work()
            except FAILURES as error:
                _log.warning("an order for %s failed: %s", name, explain(error))

        self._orders[name].submit(carry_out)


def _container(unit: str) -> str:
    """A container is named after its role, with which its unit's name begins."""
    return unit.partition("-")[0]


def _has_app(pod: Pod) -> bool:
    return any(container["name"] == APP for container in pod["spec"]["containers"])


def _resizable_limit(pod: Pod) -> str | None:
    if RESIZABLE not in pod["metadata"].get("annotations", {}):
        return None
    return pod["spec"]["containers"][0]["resources"]["limits"]["cpu"]
