import time
from concurrent.futures import wait
from unittest.mock import Mock

from splitbed.runtimes.docker import daemon
from splitbed.runtimes.docker.container import Container
from splitbed.runtimes.docker.host import Containers
from splitbed.scenario.load import load_scenario
from splitbed.services.base.settings import UnitSpec


def test_missing_docker_is_a_problem_with_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    (problem,) = daemon.problems()
    assert "Install and start Docker" in problem


def test_containers_join_and_leave_the_network_one_at_a_time(tmp_path):
    steps = []

    def take_a_while(name, **_):
        steps.append(name)
        time.sleep(0.01)
        steps.append(name)

    api = Mock(start=take_a_while, remove_container=take_a_while, logs=lambda _: b"")
    api.wait.return_value = {"StatusCode": 0}
    containers = [Container(api, f"unit-{n}", {}, tmp_path / f"{n}.log") for n in range(5)]
    for container in containers:
        container.start()
    wait([container.remove() for container in containers])
    assert len(steps) == 20
    assert steps[::2] == steps[1::2]


class Recording:
    def __init__(self, unit, updates):
        self.limit_cpu = lambda quota_us: updates.append((unit.node, quota_us))

    def start(self):
        pass


def test_cpu_grants_reach_each_worker_in_turn_and_only_once_a_second(monkeypatch):
    clock_s, updates = [0.0], []
    monkeypatch.setattr(
        "splitbed.runtimes.docker.host.time", type("Time", (), {"monotonic": lambda: clock_s[0]})
    )
    host = Containers(load_scenario("demo", {"nodes.3.cpus": 0.6}), lambda unit: Recording(unit, updates))
    for node in ("edge-a", "cloud"):
        host.start(UnitSpec(f"worker-{node}", "worker", node))
    for tick in range(1, 51):
        clock_s[0] = tick / 10
        host.grant_cpu({"edge-a": 1.0, "cloud": 0.5})
        if tick == 19:
            assert len(updates) == 1
    assert updates == [("edge-a", 100_000), ("cloud", 150_000)]
