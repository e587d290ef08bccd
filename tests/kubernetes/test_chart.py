"""What the chart renders. The tests marked `kind` here need Helm, but no cluster."""

import json
import runpy
import subprocess
from pathlib import Path

import pytest
import yaml

from splitbed.runtimes.kubernetes.helm import CHART

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "k8s/generate.py"))


def helm_template(*options):
    return subprocess.run(["helm", "template", "lab", CHART, *options], capture_output=True, text=True)


def rendered(*options):
    done = helm_template(*options)
    assert done.returncode == 0, done.stderr
    return [document for document in yaml.safe_load_all(done.stdout) if document]


def pod_specs(documents):
    (units,) = (document["data"] for document in documents if document["metadata"]["name"] == "lab-pods")
    deployed = [document["spec"]["template"] for document in documents if document["kind"] == "Deployment"]
    made = [json.loads(template) for role, template in units.items() if role != "app"]
    return [template["spec"] for template in (*deployed, *made)]


def containers(documents):
    specs = pod_specs(documents)
    return {c["name"]: c for spec in specs for c in spec["containers"] + spec.get("initContainers", [])}


def test_the_charts_files_match_their_sources():
    files = [path for path in (CHART / "files").rglob("*") if path.is_file()]
    copies = {str(path.relative_to(CHART / "files")): path.read_text("utf-8") for path in files}
    assert copies == GENERATOR["chart_files"](), "run `make manifests`"


@pytest.mark.kind
def test_the_plain_manifests_match_the_chart_and_hold_no_secret():
    saved = [
        document for document in yaml.safe_load_all(GENERATOR["MANIFESTS"].read_text("utf-8")) if document
    ]
    fresh = [document for document in yaml.safe_load_all(GENERATOR["manifests"]()) if document]
    assert saved == fresh, "run `make manifests`"
    assert "Secret" not in {document["kind"] for document in saved}


@pytest.mark.kind
def test_every_pod_is_confined():
    documents = rendered()
    assert not [document["kind"] for document in documents if document["kind"].startswith("Cluster")]
    for spec in pod_specs(documents):
        assert spec["securityContext"]["runAsNonRoot"]
        assert spec["automountServiceAccountToken"] is False
    for name, container in containers(documents).items():
        security = container["securityContext"]
        assert "privileged" not in security
        assert security["capabilities"] == {"drop": ["ALL"]} | (
            {"add": ["NET_ADMIN"]} if name == "net" else {}
        )
        assert container["resources"]["limits"]["memory"]
        assert "readinessProbe" in container or name == "bundler"
        assert ("account" in {mount["name"] for mount in container["volumeMounts"]}) == (name == "supervisor")


@pytest.mark.kind
def test_add_ons_and_privileges_can_be_turned_off():
    off = [f"--set={part}.enabled=false" for part in ("grafana", "prometheus", "locust", "tc", "faults")]
    documents = rendered(*off)
    assert containers(rendered()).keys() - containers(documents).keys() == {"grafana", "prometheus", "locust"}
    assert not [word for word in ("NET_ADMIN", "with-net-admin", "pods/exec") if word in str(documents)]


@pytest.mark.kind
def test_an_agent_has_the_usual_memory_limit_unless_another_is_set():
    assert containers(rendered())["agent"]["resources"]["limits"] == {"memory": "2048Mi"}
    more = rendered("--set=resources.agent.limits.memory=8Gi")
    assert containers(more)["agent"]["resources"]["limits"] == {"memory": "8Gi"}


@pytest.mark.kind
def test_each_image_can_be_replaced():
    parts = ("redis", "prometheus", "grafana", "locust")
    found = containers(rendered("--set=image=lab/own:1", *(f"--set={part}.image={part}:2" for part in parts)))
    for name, container in found.items():
        assert container["image"] == (f"{name}:2" if name in parts else "lab/own:1")
        assert container["imagePullPolicy"] == "IfNotPresent"
    assert containers(rendered())["worker"]["imagePullPolicy"] == "Never"


@pytest.mark.kind
def test_a_users_text_arrives_unchanged(tmp_path):
    text = 'name: "{{ .Release.Name }} $(HOME) é"\r\n---\n\ttab: <&>\n'
    (tmp_path / "my.yaml").write_bytes(text.encode())
    documents = rendered(
        f"--set-file=scenario.text={tmp_path / 'my.yaml'}", "--set=scenario.set[0]=name=$(X); y"
    )
    (scenario,) = (document for document in documents if document["metadata"]["name"] == "lab-scenario")
    assert scenario["data"] == {"scenario.yaml": text}
    assert containers(documents)["bundler"]["args"] == ["--set=name=$$(X); y", "--", "scenario.yaml"]


@pytest.mark.kind
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("grafana.enable=false", "enable"),
        ("store.volume=disk", "volume"),
        ("resources.wroker.limits.cpu=1", "wroker"),
        ("prometheus.enabled=false", "Set grafana.enabled=false too"),
        ("scenario.upload=true,scenario.text=x", "the bundle holds the scenario"),
    ],
)
def test_wrong_values_are_refused_by_name(value, cause):
    done = helm_template(f"--set={value}")
    assert done.returncode
    assert cause in done.stderr
