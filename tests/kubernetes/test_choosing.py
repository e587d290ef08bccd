"""Which cluster is used, and what is said when none can be."""

import pytest
import yaml

from splitbed.errors import InputError
from splitbed.runtimes.driver.machine import free_ports
from splitbed.runtimes.kubernetes import access
from splitbed.runtimes.preflight.checkup import spare_cpu


def write_config(path, names):
    path.parent.mkdir(exist_ok=True)
    config = {
        "current-context": names[0],
        "clusters": [{"name": "off", "cluster": {"server": f"http://127.0.0.1:{free_ports(1)[0]}"}}],
        "users": [{"name": "me", "user": {"token": "none"}}],
        "contexts": [
            {"name": n, "context": {"cluster": "off", "user": "me", "namespace": "lab"}} for n in names
        ],
    }
    path.write_text(yaml.safe_dump(config))


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    return tmp_path / "config"


@pytest.mark.parametrize("names", [["production"], ["production", "kind-lab"], ["kind-lab", "kind-other"]])
def test_the_current_context_is_not_assumed(config, names):
    write_config(config, names)
    with pytest.raises(InputError, match=f"--context; choose from {', '.join(names)}"):
        access.choose_context(None)
    assert access.choose_context(names[-1]) == names[-1]
    assert access.connect(names[-1]).namespace == "lab"


def test_a_lone_kind_cluster_counts_as_chosen_only_through_kubeconfig(config, tmp_path, monkeypatch):
    write_config(config, ["kind-lab"])
    assert access.choose_context(None) == "kind-lab"
    write_config(tmp_path / ".kube/config", ["kind-lab"])
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InputError, match="--context"):
        access.choose_context(None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "there is no Kubernetes cluster"),
        ("apiVersion: v1\nkind: Config\n", "there is no Kubernetes cluster"),
        (
            "apiVersion: v1\nkind: Config\nclusters: null\ncontexts: null\nusers: null\n",
            "there is no Kubernetes",
        ),
        ("", "not a usable kubeconfig"),
        ("contexts: [", "not a usable kubeconfig"),
        ("just words", "not a usable kubeconfig"),
    ],
)
def test_a_kubeconfig_without_a_cluster_is_named(config, text, cause):
    if text is not None:
        config.write_text(text)
    assert cause in access.problems("lab")[-1]
    assert str(config) in access.problems("lab")[-1]


def test_a_wrong_name_and_a_stopped_cluster_are_told_apart(config):
    write_config(config, ["kind-lab"])
    assert access.problems("lab")[-1] == "there is no kube context 'lab'; choose from kind-lab"
    assert "does not answer at http://127.0.0.1" in access.problems("kind-lab")[-1]


def test_spare_cpu_counts_only_the_cores_that_we_may_use():
    assert spare_cpu([0, 0, 0, 50], cores=2).text.startswith("2.0 of 2 cores")
    assert spare_cpu([90, 70], cores=2).verdict == "note"
