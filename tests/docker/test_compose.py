import json
import os
import secrets
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from live.harness import assert_nothing_lost

from splitbed.results.loading import load_run
from splitbed.runtimes.docker.compose import compose_file
from splitbed.runtimes.docker.daemon import image_for
from splitbed.runtimes.driver.client import ControlClient, Unreachable
from splitbed.runtimes.driver.machine import free_ports
from splitbed.services.status import MoveRequest

COMMITTED = Path(__file__).parents[2] / "docker-compose.yml"
SERVICES = yaml.safe_load(COMMITTED.read_text())["services"]
OWNER = 1234 if os.getuid() == 0 else os.getuid()


def test_the_committed_file_is_current():
    assert COMMITTED.read_text() == compose_file(), "run `make compose`"


def test_only_loopback_is_published_and_no_container_controls_docker():
    assert "ports" not in SERVICES["redis"]
    assert all(port.startswith("127.0.0.1:") for s in SERVICES.values() for port in s.get("ports", []))
    assert "docker.sock" not in COMMITTED.read_text()
    assert {name for name, s in SERVICES.items() if "NET_ADMIN" in s.get("cap_add", [])} == {
        name for name in SERVICES if name.startswith("net-")
    }


class Project:
    def __init__(self, folder):
        os.chown(shutil.copy(COMMITTED, folder), OWNER, -1)
        self.folder = folder
        self.ports = dict(zip(("CONSOLE", "GATEWAY", "PROMETHEUS"), free_ports(3), strict=True))
        self.variables = {f"SPLITBED_{name}_PORT": str(port) for name, port in self.ports.items()}
        self.variables["COMPOSE_PROJECT_NAME"] = f"splitbed-test-{secrets.token_hex(3)}"
        self.variables["SPLITBED_REDIS_IMAGE"] = image_for("redis")
        self.variables["SPLITBED_BUNDLE_OPTIONS"] = "--set time_scale=4"

    def compose(self, *arguments, **more):
        program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
        options = {"cwd": self.folder, "env": os.environ | self.variables, "stdout": subprocess.PIPE}
        return subprocess.run([*program, *arguments], check=True, text=True, **options, **more).stdout.strip()

    def up(self):
        """All but Grafana, whose image would have to be pulled."""
        self.compose("up", "--detach", "collector")
        token = self.compose("exec", "-T", "controller", "cat", "/secrets/token")
        self.client = ControlClient(f"http://127.0.0.1:{self.ports['CONSOLE']}", token)

    def wait_until(self, condition):
        for _ in range(300):
            try:
                if condition(status := self.client.status()):
                    return status
            except Unreachable:
                pass
            time.sleep(0.5)
        pytest.fail(self.compose("logs", "--tail=10"))


@pytest.fixture
def project(tmp_path, api):
    project = Project(tmp_path)
    yield project
    try:
        project.compose("down", "--volumes", stderr=subprocess.PIPE)
    except subprocess.CalledProcessError as error:
        # Compose starts containers together, so Docker may miscount them: moby/moby#42119.
        assert "has active endpoints" in error.stderr
    assert project.compose("ps", "--all", "--quiet") == ""


@pytest.mark.docker
@pytest.mark.timeout(500)
def test_the_demo_runs_under_compose_and_leaves_its_report(project, identity, scraped):
    project.up()
    pool = {name for name in SERVICES if name.startswith("service-")}
    status = project.wait_until(lambda s: s.completed >= 20 and pool <= {unit.name for unit in s.units})
    scraped(f"http://127.0.0.1:{project.ports['PROMETHEUS']}", {unit.name for unit in status.units})
    assert identity(project.compose("ps", "-q", "collector")) == (10001, 0)

    moves = project.client.move(MoveRequest("edge-b", "edge-a"))
    assert {move.status for move in moves} == {"completed"}
    project.wait_until(lambda s: pool - {unit.name for unit in s.units})
    project.wait_until(lambda s: pool <= {unit.name for unit in s.units if unit.state == "ready"})

    token = project.client.token
    project.up()
    assert project.client.token == token, "a second `up` must leave a running testbed alone"
    project.compose("stop")
    assert token not in project.compose("logs")

    (folder,) = (project.folder / "runs/compose").iterdir()
    assert_nothing_lost(load_run(folder))
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["agents"]["offload"] == "joint"
    assert summary["valid"], summary["invalid_because"]
    assert (folder / "report.html").stat().st_size > 0
    assert (project.folder / "runs").stat().st_uid == OWNER
