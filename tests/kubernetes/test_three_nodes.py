"""One cluster from `make kind-up`. The first test uses the testbed that came with it."""

import base64
import contextlib
import json
import os
import subprocess
import sys

import httpx
import pytest
import yaml
from live.harness import TWO_CELLS, assert_nothing_lost, events, write_scenario

from splitbed.dnn.images import PHOTOS
from splitbed.results.loading import load_run
from splitbed.runtimes.driver import directory
from splitbed.runtimes.driver.client import ControlClient, Unreachable
from splitbed.runtimes.kubernetes import access
from splitbed.runtimes.kubernetes.forward import Forward
from splitbed.runtimes.kubernetes.helm import CHART
from splitbed.runtimes.kubernetes.pods import PodWatch, name_of, uid_of
from splitbed.services.status import MoveRequest

pytestmark = [pytest.mark.kind, pytest.mark.timeout(900)]

SLOW_HOST = {"time_scale": 2, "workload": TWO_CELLS["workload"] | {"rate_hz": 1, "give_up_s": 150}}
LEARNERS = {"partition": "moci", "offload": "poadq", "migration": "ccsms"}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    scenario = write_scenario(folder, TWO_CELLS | SLOW_HOST)
    try:
        lab.printed = lab.make("kind-up", f"SCENARIO={scenario}", f"UP_FLAGS=--out {folder / 'run'}")
        yield lab
    finally:
        lab.make("down")
    assert lab.name not in lab.run("kind", "get", "clusters").split()


def status_when(lab, client, condition):
    def holds():
        with contextlib.suppress(Unreachable):
            return condition(status := client.status()) and status

    return lab.wait(holds)


def more_results(lab, client):
    before = status_when(lab, client, lambda status: status.phase == "running").completed
    return status_when(lab, client, lambda status: status.completed >= before + 3)


def process(lab, pod, container):
    """The id and state of the process that the container's shell keeps, if there is one now."""
    script = "for pid in $(cat /proc/1/task/1/children); do cat /proc/$pid/stat; done 2>/dev/null; true"
    lines = lab.kubectl("exec", pod, "-c", container, "--", "sh", "-c", script).splitlines()
    return next(((pid, state) for pid, name, state, *_ in map(str.split, lines) if name != "(sleep)"), None)


def check_kill(lab, client, pod, unit):
    before, _ = process(lab, pod, unit)
    client.inject({"kill": unit, "for_s": 1})
    lab.wait(lambda: (now := process(lab, pod, unit)) and now[0] != before)
    more_results(lab, client)


def check_faults(lab, client, release):
    check_kill(lab, client, name_of(lab.pods(release)["store"]), "redis")
    check_kill(lab, client, name_of(lab.pods(release)["controller"]), "controller")

    # The pause outlasts the test, so only a new supervisor can end it. Its pod takes the controller along.
    client.inject({"pause": "worker:edge-a", "for_s": 3000})
    lab.wait(lambda: process(lab, f"{release}-worker-edge-a", "worker")[1] == "T")
    before = lab.pods(release)
    lab.kubectl("delete", "pod", name_of(before["controller"]))
    more_results(lab, client)
    after = lab.pods(release)
    assert [
        unit for unit in ("ue", "worker-edge-a", "controller") if uid_of(before[unit]) != uid_of(after[unit])
    ] == ["controller"]


def test_make_kind_up_gives_a_testbed_that_survives_faults(cluster):
    (listing,) = directory.running()
    client, release = ControlClient(listing.url, listing.token), f"splitbed-{listing.id}"
    assert all(address in cluster.printed for address in (listing.url, *listing.addresses.values()))
    assert "not running: pod" in listing.addresses["Grafana"]
    assert "cannot get the image grafana/grafana" in listing.addresses["Grafana"]
    assert "Ready: local, docker, k8s" in cluster.splitbed("doctor", "--context", cluster.context)

    def scraped():
        with contextlib.suppress(httpx.TransportError):
            url = f"{listing.addresses['Prometheus']}/api/v1/query?query=up==1"
            return {row["metric"]["unit"] for row in httpx.get(url, trust_env=False).json()["data"]["result"]}

    cluster.wait(lambda: (scraped() or set()) >= {unit.name for unit in client.status().units})
    # 0.6 of a core for overheads and 0.25 for the node, and as much again while its tasks hold all of it.
    limit = "jsonpath={.status.containerStatuses[0].resources.limits.cpu}"
    cluster.wait(lambda: cluster.kubectl("get", "pod", f"{release}-worker-edge-a", "-o", limit) == "1100m")
    assert cluster.kubectl("get", "pod", f"{release}-worker-edge-b", "-o", limit) == "800m"

    check_faults(cluster, client, release)
    answer = httpx.post(
        f"{listing.addresses['Gateway']}/tasks?ue=0",
        content=(PHOTOS / "chelsea.jpg").read_bytes(),
        headers={"Authorization": f"Bearer {listing.token}"},
        timeout=120,
        trust_env=False,
    )
    assert answer.json()["status"] == "completed"
    cluster.splitbed("down")
    run = load_run(listing.run_folder)
    assert_nothing_lost(run)
    assert list(events(run, "fault").subject) == ["redis", "controller", "worker:edge-a"]
    assert cluster.pods(release) == {}


def add_volume(lab):
    """Unlike the volumes of kind's provisioner, this one needs no image."""
    node = f"{lab.name}-worker"
    lab.run("docker", "exec", node, "install", "-d", "-m", "777", "/var/splitbed-test")
    on_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    spec = {
        "storageClassName": "by-hand",
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/var/splitbed-test"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}},
    }
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "by-hand"}, "spec": spec}
    lab.kubectl("apply", "-f", "-", given=json.dumps(volume))


def token_of(lab, release):
    return base64.b64decode(
        lab.kubectl("get", "secret", f"{release}-secrets", "-ojsonpath={.data.token}")
    ).decode()


def check_migration(lab, client, release):
    def machine(service):
        return lab.pods(release)[service.partition(".")[0]]["spec"]["nodeName"]

    machines = {node: lab.pods(release)[f"net-{node}"]["spec"]["nodeName"] for node in ("edge-a", "edge-b")}
    assert machines == {"edge-a": f"{lab.name}-worker", "edge-b": f"{lab.name}-worker2"}
    source = next(s for s in status_when(lab, client, lambda status: not status.moving).services if s.ues)
    target = {"edge-a": "edge-b", "edge-b": "edge-a"}[source.node]
    assert machine(source.id) == machines[source.node]
    (move,) = client.move(MoveRequest(target, source.id))
    assert move.status == "completed"
    assert machine(move.target_service) == machines[target]
    lab.wait(lambda: source.id.partition(".")[0] not in lab.pods(release))


def test_helm_install_locust_migration_swap_lost_pods_and_uninstall(cluster, tmp_path):
    lab, release = cluster, "lab"
    add_volume(lab)
    stranger = ["--image=none", "--labels=splitbed/unit=service-edge-a-99,app.kubernetes.io/instance=other"]
    lab.kubectl("run", "lab-service-edge-a-99", *stranger, "--image-pull-policy=Never")
    before = lab.objects()
    scenario = write_scenario(tmp_path, TWO_CELLS | SLOW_HOST | {"agents": LEARNERS})
    values = [
        *(f"--values={os.environ['SPLITBED_HELM_VALUES']}", f"--set-file=scenario.text={scenario}"),
        f"--set=image={os.environ['SPLITBED_IMAGE']},store.storageClass=by-hand,locust.workers=2",
        "--set=grafana.enabled=false",
        "--set=scenario.set={workload.arrivals=external},locust.args={--rate-hz=0.5}",
    ]
    lab.helm("install", release, CHART, *values, "--wait", "--timeout=5m")
    token = token_of(lab, release)
    lab.helm("upgrade", release, CHART, *values, "--set=prometheus.enabled=false")
    assert token_of(lab, release) == token
    assert "would lose" in lab.helm(
        "upgrade", release, CHART, *values, "--set=scenario.endless=false", exits=1
    )

    # A watch this short expires many times during the test, and the forwards depend on it.
    watch = PodWatch(api := access.connect(lab.context), release, renew_s=2)
    with contextlib.ExitStack() as stack:
        stack.callback(watch.close)
        controller, locust = (
            stack.enter_context(contextlib.closing(Forward(api, watch, *to))).url
            for to in (("controller", 8000), ("locust", 8089))
        )
        client, web = (
            ControlClient(controller, token),
            httpx.Client(base_url=locust, trust_env=False, timeout=120),
        )
        command = [sys.executable, "-m", "splitbed", "collect", "--out", tmp_path / "run"]
        collector = subprocess.Popen(
            command, env=os.environ | {"SPLITBED_URL": controller, "SPLITBED_TOKEN": token}
        )
        stack.callback(collector.kill)

        lab.wait(lambda: web.get("/stats/requests").json()["worker_count"] == 2)
        assert web.post("/swarm", data={"user_count": 2, "spawn_rate": 2}).json()["success"]
        assert {slot: agent.spec for slot, agent in more_results(lab, client).agents.items()} == LEARNERS
        check_migration(lab, client, release)
        status_when(
            lab, client, lambda status: all(a.decisions > a.fallbacks for a in status.agents.values())
        )
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SPLITBED_URL", controller)
            patch.setenv("SPLITBED_TOKEN", token)
            lab.splitbed("agent", "swap", "partition=edge")
        pods = lab.pods(release)
        lab.kubectl("delete", "pod", *(name_of(pods[unit]) for unit in ("worker-edge-a", "worker-edge-b")))
        more_results(lab, client)
        lab.kubectl("delete", "pod", name_of(pods["store"]))
        assert more_results(lab, client).agents["partition"].spec == "edge"
        assert uid_of(lab.pods(release)["worker-edge-a"]) != uid_of(pods["worker-edge-a"])

        web.post("/stop").raise_for_status()
        submitted = status_when(lab, client, lambda status: status.completed == status.submitted).submitted
        lab.wait(lambda: web.get("/stats/requests").json()["stats"][-1]["num_requests"] >= submitted)
        total = web.get("/stats/requests").json()["stats"][-1]
        collector.terminate()
        assert collector.wait(180) == 0

    run = load_run(tmp_path / "run")
    assert_nothing_lost(run)
    assert (total["num_requests"], total["num_failures"]) == (len(run.tasks), 0)
    assert "partition" in set(events(run, "swap").subject)
    lab.helm("uninstall", release)
    lab.wait(lambda: lab.objects() == before)


@pytest.fixture
def refusal(cluster, tmp_path, monkeypatch):
    """What `splitbed run` says with these chart values. It must leave nothing behind."""

    def run(values, context=cluster.context):
        (tmp_path / "values.yaml").write_text(yaml.safe_dump({"imagePullPolicy": "Never"} | values))
        monkeypatch.setenv("SPLITBED_HELM_VALUES", str(tmp_path / "values.yaml"))
        options = ["--runtime=k8s", f"--context={context}", f"--out={tmp_path / 'run'}"]
        message = cluster.splitbed("run", write_scenario(tmp_path), *options, exits=2)
        assert cluster.helm("list", "--all-namespaces", "--short") == ""
        assert not (tmp_path / "run").exists()
        return message

    return run


def test_a_missing_image_is_named(refusal, monkeypatch):
    monkeypatch.setenv("SPLITBED_IMAGE", "splitbed:missing")
    assert "cannot get the image splitbed:missing" in refusal({})


def test_a_pod_that_fits_nowhere_is_named(refusal):
    message = refusal({"resources": {"controller": {"requests": {"cpu": 500}}}})
    assert "cannot be scheduled" in message
    assert "Insufficient cpu" in message


def test_missing_rights_are_listed(cluster, refusal):
    cluster.add_user("guest", "view")
    message = refusal({}, "guest")
    assert "guest lacks rights in the namespace default: create pods" in message
    assert "list pods" not in message


def test_a_quota_that_refuses_pods_is_named(cluster, refusal):
    cluster.kubectl("create", "namespace", "full")
    cluster.kubectl("--namespace=full", "create", "quota", "none", "--hard=pods=0")
    names = [f"--{key}={cluster.context}" for key in ("cluster", "user")]
    cluster.kubectl("config", "set-context", "full", *names, "--namespace=full")
    assert "exceeded quota: none" in refusal({}, "full")


def test_the_manifests_are_valid_and_can_meet_the_restricted_level(cluster):
    cluster.kubectl("create", "namespace", "strict")
    cluster.kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/warn=restricted")
    check = ["--namespace=strict", "apply", "--dry-run=server", "--warnings-as-errors", "-f"]

    def with_unit_pods(manifests):
        documents = [document for document in yaml.safe_load_all(manifests) if document]
        (units,) = (each["data"] for each in documents if each["metadata"]["name"].endswith("-pods"))
        pods = {role: json.loads(text) for role, text in units.items()}
        # This one is no pod, but what `service.image` adds to a service's.
        app, service = pods["app"], pods["service"]["spec"]
        containers = [*service["containers"], *(each | {"image": "mine:1"} for each in app["containers"])]
        pods["app"] = {"spec": service | app | {"containers": containers}}
        for role, pod in pods.items():
            documents.append(pod | {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": role}})
        return yaml.safe_dump_all(documents)

    saved = with_unit_pods((CHART.parents[1] / "k8s/splitbed.yaml").read_text("utf-8"))
    complaints = cluster.kubectl(*check, "-", given=saved, exits=1).splitlines()
    assert [line.partition(":")[0] for line in complaints] == ["Warning", "error"]
    assert "NET_ADMIN" in complaints[0]
    without_tc = cluster.helm("template", "lab", CHART, "--set=tc.enabled=false")
    cluster.kubectl(*check, "-", given=with_unit_pods(without_tc))
