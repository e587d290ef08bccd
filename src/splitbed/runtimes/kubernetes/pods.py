"""A release's pods as they are now, and what keeps one from running."""

import json
import logging
import re
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from kubernetes.watch.watch import iter_resp_lines

from splitbed.runtimes.kubernetes.cluster import (
    ANSWER_S,
    APP,
    FAILURES,
    GPU,
    ROLE_LABEL,
    Cluster,
    Pod,
    explain,
    selector,
)

_RETRY_S = 1.0
# The scheduler and the kubelet report some of these in passing, as while a volume is being bound.
_PATIENCE_S = 10.0
_IMAGE_FAULTS = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName")
_CONTAINER_FAULTS = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_GET_SPLITBED = (
    "Build it with `make image` and load it with `kind load docker-image` or `minikube image load`, or name "
    "one that the nodes can pull in SPLITBED_IMAGE or the chart's `image`."
)
_GET_GRAFANA = "Load it onto the nodes, or name one that they can pull in SPLITBED_GRAFANA_IMAGE."
_GET_APP = (
    "Load it with `kind load docker-image` or `minikube image load`, or name one that the nodes can pull in "
    "service.image."
)
_GET_GPU = (
    "Each node with `accelerator: cuda` takes a whole GPU, from NVIDIA's device plugin. Install that, free a "
    "GPU, or use `accelerator: cpu`."
)
_MAKE_ROOM = "Make room, or change the chart's `resources` or `placement`."


class PodWatch:
    """Lists the pods and follows their changes. Whenever a watch ends or expires, it lists them again."""

    def __init__(self, cluster: Cluster, release: str, renew_s: int = 120) -> None:
        self._cluster, self._selector, self._renew_s = cluster, selector(release), renew_s
        self._closed = False
        self.pods: dict[str, Pod] = {}
        """By name. It is replaced and never changed, so any thread may read it."""
        threading.Thread(target=self._follow_forever, args=[self._list()], daemon=True).start()

    def running(self, role: str) -> Pod | None:
        pods = (pod for pod in self.pods.values() if role_of(pod) == role and not is_leaving(pod))
        return next((pod for pod in pods if pod["status"].get("phase") == "Running"), None)

    def close(self) -> None:
        self._closed = True

    def _list(self) -> str:
        found = self._cluster.call(self._cluster.core.list_namespaced_pod, label_selector=self._selector)
        self.pods = {name_of(pod): pod for pod in found["items"]}
        return found["metadata"]["resourceVersion"]

    def _follow_forever(self, version: str) -> None:
        while not self._closed:
            try:
                self._follow(version or self._list())
            except (*FAILURES, ValueError) as error:
                logging.getLogger(__name__).info("the watch on pods broke: %s", explain(error))
            version = ""
            time.sleep(_RETRY_S)

    def _follow(self, version: str) -> None:
        response: Any = self._cluster.core.list_namespaced_pod(
            self._cluster.namespace,
            label_selector=self._selector,
            watch=True,
            resource_version=version,
            timeout_seconds=self._renew_s,
            _request_timeout=(ANSWER_S, self._renew_s + ANSWER_S),
            _preload_content=False,
        )
        with response:
            for line in iter_resp_lines(response) if response.status == HTTPStatus.OK else ():
                event = json.loads(line)
                if event["type"] == "ERROR" or self._closed:
                    return
                pod = event["object"]
                others = {name: other for name, other in self.pods.items() if name != name_of(pod)}
                self.pods = others if event["type"] == "DELETED" else others | {name_of(pod): pod}


def name_of(pod: Pod) -> str:
    return pod["metadata"]["name"]


def uid_of(pod: Pod) -> str:
    return pod["metadata"]["uid"]


def role_of(pod: Pod) -> str:
    return pod["metadata"]["labels"].get(ROLE_LABEL, "")


def is_leaving(pod: Pod) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def has_ended(pod: Pod) -> bool:
    """Of a unit's pod, whose containers are never restarted. It is of no use without any one of them."""
    return pod["status"].get("phase") in ("Succeeded", "Failed") or bool(ended_containers(pod))


def ended_containers(pod: Pod) -> dict[str, dict[str, Any]]:
    states = {each["name"]: each["state"] for each in pod["status"].get("containerStatuses", ())}
    return {name: state["terminated"] for name, state in states.items() if "terminated" in state}


def is_ready(pod: Pod) -> bool:
    conditions = pod["status"].get("conditions", ())
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def container_statuses(pod: Pod) -> list[dict[str, Any]]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


class Obstacles:
    """Finds the pods that Kubernetes would leave waiting for ever."""

    def __init__(self) -> None:
        self._since_s: dict[str, float] = {}

    def lasting(self, pods: list[Pod]) -> list[str]:
        """One message for each distinct cause."""
        now_s = time.monotonic()
        found = [(name_of(pod), cause) for pod in pods for cause in _obstacles(pod)]
        self._since_s = {name: self._since_s.get(name, now_s) for name, _ in found}
        lasting = {cause: name for name, cause in found if now_s - self._since_s[name] > _PATIENCE_S}
        return [f"pod {name} {cause}" for cause, name in lasting.items()]


def _obstacles(pod: Pod) -> Iterator[str]:
    for condition in pod["status"].get("conditions", ()):
        if condition.get("reason") == "Unschedulable":
            cause = re.split(" preemption:| no new claims", condition["message"])[0]
            yield f"cannot be scheduled: {cause} {_GET_GPU if f'Insufficient {GPU}' in cause else _MAKE_ROOM}"
    for status in container_statuses(pod):
        waiting = status["state"].get("waiting", {})
        if waiting.get("reason") in _IMAGE_FAULTS:
            remedy = {"grafana": _GET_GRAFANA, APP: _GET_APP}.get(status["name"], _GET_SPLITBED)
            yield f"cannot get the image {status['image']} ({waiting['reason']}). {remedy}"
        elif waiting.get("reason") in _CONTAINER_FAULTS:
            yield f"cannot start: {waiting.get('message', waiting['reason'])}"
