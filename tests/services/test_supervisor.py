import sys
import time

import pytest

from splitbed.errors import RunError
from splitbed.runtimes.driver.blueprint import Blueprint
from splitbed.runtimes.driver.supervisor import Supervisor
from splitbed.runtimes.local.host import Processes
from splitbed.services.base.settings import UnitSpec
from splitbed.services.status import DesiredUnits, UnitFault

WORKER, SERVICE = UnitSpec("worker-a", "worker", "a"), UnitSpec("service-a-1", "service", "a")


class Controller:
    def __init__(self, services, *faults):
        self._desired = DesiredUnits(services, list(faults), {})

    def desired(self, last_fault):
        return self._desired


@pytest.fixture
def command():
    return ["sleep", "60"]


@pytest.fixture
def host(tmp_path, command):
    (tmp_path / "work").mkdir()
    processes = Processes(tmp_path / "work", tmp_path, lambda role: Blueprint(command))
    yield processes
    processes.close()
    assert not (tmp_path / "work").exists()


def test_services_come_and_go_as_the_controller_wants(host):
    supervisor = Supervisor(host, [WORKER])
    supervisor.tick(Controller([SERVICE]), started=True)
    assert host.observed() == {"worker-a": True, "service-a-1": True}
    supervisor.tick(Controller([]), started=True)
    assert host.observed() == {"worker-a": True}


def test_a_killed_node_stays_dead_until_the_fault_ends_even_with_no_controller(host):
    supervisor = Supervisor(host, [WORKER])
    supervisor.tick(Controller([]), started=True)
    supervisor.tick(Controller([SERVICE], UnitFault("kill", 0.3, node="a")), started=True)
    assert host.observed() == {"worker-a": False}
    time.sleep(0.3)
    supervisor.tick(None, started=True)
    assert host.observed() == {"worker-a": True, "service-a-1": True}


def test_a_unit_that_fails_to_start_stops_the_run_with_its_log(host, command):
    command[:] = [sys.executable, "-c", "raise SystemExit('no such model')"]
    supervisor = Supervisor(host, [WORKER])
    with pytest.raises(RunError, match=r"worker-a stopped[^$]*no such model"):
        while True:
            supervisor.tick(None, started=False)
            time.sleep(0.05)
