"""What this host and a cluster offer each runtime, found without changing either."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil
from kubernetes.client import VersionApi

from splitbed.runtimes.docker import daemon
from splitbed.runtimes.driver.machine import usable_cores
from splitbed.runtimes.driver.testbed import LIVE_RUNTIMES, Options
from splitbed.runtimes.kubernetes import access
from splitbed.runtimes.kubernetes.cluster import FAILURES, Cluster, explain
from splitbed.runtimes.local.testbed import LocalTestbed
from splitbed.runtimes.preflight.home import state_problems
from splitbed.services.network.tc import rate_command, root_commands

_SAMPLE_S = 1.0
_WANTED_SPARE_CORES = 1.0
_TC_S = 30
_ETHERNET_MTU = 1500
_INOTIFY = Path("/proc/sys/fs/inotify")
# From kind's known issues, "Pod errors due to too many open files".
_LEAST_INOTIFY = {"max_user_instances": 512, "max_user_watches": 524_288}


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "note", "problem"]
    text: str
    rules_out: Sequence[str] = ()
    """The runtimes that cannot run with this problem."""


def check_up(context: str | None) -> Iterator[Finding]:
    """CPU comes first, before the other checks use any."""
    yield spare_cpu(psutil.cpu_percent(_SAMPLE_S, percpu=True), usable_cores())
    for problem in state_problems():
        yield Finding("Home", "problem", problem, LIVE_RUNTIMES)
    yield from _verdicts(
        "Redis", "local", LocalTestbed.problems(Options()), "redis-server is installed, and recent enough."
    )
    problems = daemon.problems()
    yield from _verdicts("Docker", "docker", problems, f"It answers, and has {daemon.image_for('net')}.")
    yield Finding("tc", "note", "Not checked: that needs Docker and the image.") if problems else _tc()
    if _INOTIFY.exists():
        yield inotify_limits({name: int((_INOTIFY / name).read_text()) for name in _LEAST_INOTIFY})
    problems = access.problems(context)
    yield from _verdicts("Cluster", "k8s", problems, "It answers, the rights suffice and Helm is installed.")
    if not problems:
        try:
            yield from _cluster(access.connect(access.choose_context(context)))
        except FAILURES as error:
            yield Finding("Cluster", "problem", f"It stopped answering: {explain(error)}", ["k8s"])


def _verdicts(subject: str, runtime: str, problems: list[str], otherwise: str) -> list[Finding]:
    return [Finding(subject, "problem", text, [runtime]) for text in problems] or [
        Finding(subject, "ok", otherwise)
    ]


def spare_cpu(busy_percents: list[float], cores: int) -> Finding:
    spare = min(cores, sum(1 - percent / 100 for percent in busy_percents))
    text = f"{spare:.1f} of {cores} cores are idle."
    if spare >= _WANTED_SPARE_CORES:
        return Finding("CPU", "ok", f"{text} `splitbed validate` says what a scenario needs.")
    return Finding("CPU", "note", f"{text} Live runs may be marked not valid; raise time_scale or free some.")


def inotify_limits(limits: dict[str, int]) -> Finding:
    """All of a kind cluster's nodes draw on this host's."""
    low = [f"fs.inotify.{name}={least}" for name, least in _LEAST_INOTIFY.items() if limits[name] < least]
    if not low:
        return Finding("inotify", "ok", "The limits suffice for kind.")
    remedy = f"sudo sysctl {' '.join(low)}"
    return Finding("inotify", "note", f"kind's pods may fail with 'too many open files'. Run `{remedy}`.")


def _tc() -> Finding:
    shaping = [*root_commands("lo", 1), rate_command("lo", 0, 100, _ETHERNET_MTU)]
    try:
        complaint = _try_in_container(shaping)
    except daemon.FAILURES as error:
        return Finding("tc", "problem", f"Docker cannot run a container with NET_ADMIN: {error}", ["docker"])
    if complaint:
        cause = complaint.splitlines()[0]
        return Finding("tc", "note", f"Docker's kernel cannot shape links, so user space will ({cause})")
    return Finding("tc", "ok", "HTB and TBF work.")


def _try_in_container(commands: list[str]) -> str:
    """What tc complained of, if it failed. The container has no network but its own loopback."""
    script = 'printf "%s\\n" "$@" | with-net-admin tc -batch -'
    with daemon.connect() as api, contextlib.ExitStack() as undo:
        container = api.create_container(
            daemon.image_for("net"),
            ["sh", "-c", script, "sh", *commands],
            host_config=api.create_host_config(network_mode="none", cap_drop=["ALL"], cap_add=["NET_ADMIN"]),
        )["Id"]
        undo.callback(daemon.remove_container, api, container)
        api.start(container)
        failed = api.wait(container, _TC_S)["StatusCode"]
        return (api.logs(container).decode(errors="replace").strip() or "it failed") if failed else ""


def _cluster(cluster: Cluster) -> Iterator[Finding]:
    version = json.loads(cluster.raw(VersionApi(cluster.api).get_code))["gitVersion"]
    resources = json.loads(cluster.raw(cluster.core.get_api_resources))["resources"]
    if not any(resource["name"] == "pods/resize" for resource in resources):
        yield Finding("Resize", "note", f"Kubernetes {version} cannot resize pods, so CPU limits stay fixed.")
    elif not access.may(cluster, "patch", "", "pods/resize"):
        yield Finding("Resize", "note", "This context may not resize pods, so CPU limits stay fixed.")
    else:
        yield Finding("Resize", "ok", f"Kubernetes {version} resizes pods in place.")
    if not access.may(cluster, "list", "", "nodes", namespaced=False):
        yield Finding("Nodes", "note", "Not checked: this context may not list them.")
        return
    nodes = json.loads(cluster.raw(cluster.core.list_node))["items"]
    # Kubernetes also taints the nodes that are cordoned or not ready.
    free = [
        node["metadata"]["name"]
        for node in nodes
        if all(taint["effect"] == "PreferNoSchedule" for taint in node["spec"].get("taints", ()))
    ]
    if free:
        yield Finding("Nodes", "ok", f"{len(free)} of {len(nodes)} take pods.")
    else:
        text = "Every node is tainted, cordoned or not ready. See `kubectl describe nodes`."
        yield Finding("Nodes", "problem", text, ["k8s"])
