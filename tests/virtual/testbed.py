"""A whole live run in one process: the real units, supervisor and collector, from a seed, with no waiting."""

import pkgutil
from collections import defaultdict
from types import SimpleNamespace

import msgspec
from virtual import redis
from virtual.machine import Machine, Process
from virtual.system import VirtualSystem

from splitbed.results.loading import run_in_memory
from splitbed.results.provenance import this_run
from splitbed.results.records import Record
from splitbed.runtimes.driver.client import Unreachable
from splitbed.runtimes.driver.collector import Collector
from splitbed.runtimes.driver.supervisor import Host, Supervisor
from splitbed.scenario.model import SLOTS
from splitbed.services.__main__ import UNITS
from splitbed.services.agent.slots import files_key
from splitbed.services.base.settings import UnitSpec, fixed_units
from splitbed.twin.overheads import DEFAULT_OVERHEADS

_TICK_S = 0.1
_LONGEST_END_S = 120


class VirtualTestbed(Host):
    """Args:
    skew_s: Each unit's clock is off by up to this much, either way.
    model: Gives the output for each of the images, by number.
    """

    def __init__(self, scenario, profile, seed=0, skew_s=0.0, model=lambda image: 7, images=1):
        self.model, self.images = model, images
        self.scenario, self.profile, self._skew_s = scenario, profile, skew_s
        self.machine, self.data = Machine(seed), redis.Data()
        self.processes, self.units, self._server = {}, {}, None
        self.replace_supervisor()
        self.status = None

    def replace_supervisor(self):
        """As on Kubernetes, where a new one resumes whatever is paused."""
        fixed = [UnitSpec("redis", "redis"), *fixed_units(self.scenario)]
        self._supervisor = Supervisor(self, fixed, lambda: self.machine.now_s, self._sleep)
        for name in [name for name, process in self.processes.items() if process.paused]:
            self.resume(name)

    def run(self, on_tick=None, on_status=lambda status: None):
        """`on_tick` gets the controller ten times a second, and `on_status` its status from the drain on."""
        scenario = self.scenario
        end_s = (scenario.duration_s + scenario.give_up_s) * scenario.time_scale + _LONGEST_END_S
        phase = "starting"
        while phase != "ended":
            assert self.machine.now_s < end_s, f"stuck {phase}: {self.status and self.status.waiting_for}"
            self._supervisor.tick(self, started=phase != "starting")
            self._sleep(_TICK_S)
            if controller := self._controller():
                phase = controller.run_state.phase
                if phase not in ("starting", "running"):
                    self.status = controller.overview.status()
                    on_status(self.status)
                elif on_tick and phase == "running":
                    self.processes["controller"].call_soon(on_tick, controller)
        return self._results()

    def agent_files(self):
        """What the store holds, by folder."""
        saved = {name: self.data.values.get(files_key(name)) for name in ("all", *SLOTS)}
        return {name: msgspec.msgpack.decode(files) for name, files in saved.items() if files}

    def desired(self, last_fault):
        if (controller := self._controller()) is None:
            raise Unreachable("the controller does not answer")
        return controller.overview.desired(last_fault)

    def redis_server(self):
        return self._server if self._server and self._server.process.alive else None

    def observed(self):
        return {name: process.alive for name, process in self.processes.items()}

    def start(self, unit):
        random = self.machine.random
        process = self.processes[unit.name] = Process(self.machine, random.uniform(-1, 1) * self._skew_s)
        if unit.role == "redis":
            self._server = redis.Server(process, self.data)
            return
        start_s = DEFAULT_OVERHEADS.start_of("worker" if unit.role in ("ue", "shard") else unit.role)
        process.call_later(start_s * random.uniform(0.85, 1.15), self._boot, unit, process)

    def remove(self, name):
        self.kill(name)
        self.processes.pop(name, None)

    def kill(self, name):
        self.units.pop(name, None)
        if process := self.processes.get(name):
            process.kill()

    def pause(self, name):
        if process := self.processes.get(name):
            process.paused = True

    def resume(self, name):
        if process := self.processes.get(name):
            process.resume()

    def log(self, name):
        return ""

    def grant_cpu(self, shares):
        pass

    def _sleep(self, seconds):
        self.machine.run_until(self.machine.now_s + seconds)

    def _boot(self, spec, process):
        settings = SimpleNamespace(
            unit=spec.name,
            node=spec.node,
            runtime="virtual",
            token="token",
            redis_host="",
            redis_port=redis.PORT,
            redis_password="",
            bind_host="",
            use_tc=False,
            endless=False,
            supervised=True,
        )
        unit = self.units[spec.name] = pkgutil.resolve_name(UNITS[spec.role])(
            VirtualSystem(settings, process, self)
        )

        def end(task):
            task.result()  # A unit that crashes fails the test.
            self.kill(spec.name)

        unit.main = process.create_task(unit.run())
        unit.main.add_done_callback(end)

    def _controller(self):
        controller = self.units.get("controller")
        return (
            controller
            if hasattr(controller, "overview") and not self.processes["controller"].paused
            else None
        )

    def _results(self):
        records = [r for batch in self.data.records for r in msgspec.msgpack.decode(batch, type=list[Record])]
        by_kind, batches = defaultdict(list), iter([records, []])
        for record in records:
            by_kind[type(record)].append(record)
        collector = Collector(SimpleNamespace(add=lambda _: None))
        collector.collect(SimpleNamespace(records=lambda cursor: (cursor, next(batches))))
        totals = collector.totals(self.status, None)
        return run_in_memory(this_run("virtual"), self.scenario, self.profile, totals, by_kind)
