"""Real kind clusters. Each has a kubeconfig of its own, so no test can reach a cluster of the developer's."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
IMAGE = os.environ.get("SPLITBED_IMAGE", "splitbed:dev")


@dataclass
class Lab:
    name: str

    @property
    def context(self):
        return f"kind-{self.name}"

    def run(self, *command, exits=0, given=None):
        done = subprocess.run(list(map(str, command)), input=given, capture_output=True, text=True, cwd=ROOT)
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stderr if exits else done.stdout

    def splitbed(self, *arguments, exits=0):
        return self.run(sys.executable, "-m", "splitbed", *arguments, exits=exits)

    def make(self, *arguments):
        given = [f"BIN={Path(sys.executable).parent}", f"CLUSTER={self.name}", f"IMAGE={IMAGE}"]
        return self.run("make", "--old-file=setup", "--old-file=setup-run", *given, *arguments)

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", f"--context={self.context}", *arguments, **options)

    def helm(self, *arguments, **options):
        return self.run("helm", f"--kube-context={self.context}", *arguments, **options)

    def add_user(self, name, role, namespace="default"):
        """A context of this name, with nothing but that role in that namespace."""
        here = f"--namespace={namespace}"
        self.kubectl(here, "create", "serviceaccount", name)
        account = f"--serviceaccount={namespace}:{name}"
        self.kubectl(here, "create", "rolebinding", name, f"--clusterrole={role}", account)
        token = self.kubectl(here, "create", "token", name).strip()
        self.kubectl("config", "set-credentials", name, f"--token={token}")
        self.kubectl("config", "set-context", name, f"--cluster={self.context}", f"--user={name}", here)

    def pods(self, release):
        """By unit, or by role for those that a Deployment keeps."""
        found = json.loads(self.kubectl("get", "pods", f"-lapp.kubernetes.io/instance={release}", "-ojson"))
        labelled = ((pod["metadata"]["labels"], pod) for pod in found["items"])
        return {labels.get("splitbed/unit", labels["splitbed/role"]): pod for labels, pod in labelled}

    def objects(self):
        kinds = "all,configmaps,secrets,serviceaccounts,roles,rolebindings,pvc,endpointslices"
        return set(self.kubectl("get", kinds, "-oname").split())

    def wait(self, condition, timeout_s=180):
        until_s = time.monotonic() + timeout_s
        while not (result := condition()):
            assert time.monotonic() < until_s, self.kubectl("get", "pods", "-owide")
            time.sleep(1)
        return result


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Names a cluster. The module's own fixture makes it."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "values.yaml").write_text("imagePullPolicy: Never\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(folder / "kubeconfig"))
        patch.setenv("XDG_STATE_HOME", str(folder))
        patch.setenv("SPLITBED_IMAGE", IMAGE)
        patch.setenv("SPLITBED_HELM_VALUES", str(folder / "values.yaml"))
        lab = Lab(f"splitbed-test-{os.getpid()}")
        yield lab
        lab.run("kind", "delete", "cluster", "--name", lab.name)
