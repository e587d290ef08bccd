"""Layers run for real, one task at a time on one thread. Holding a result never blocks the next task."""

import asyncio
import logging

from msgspec.structs import replace
from prometheus_client import Counter, Gauge

from splitbed.dnn.engine import Engine
from splitbed.errors import RunError
from splitbed.services.base.threads import SideThread
from splitbed.services.base.unit import Unit
from splitbed.services.transport.celery_worker import consume
from splitbed.services.transport.jobs import send_job
from splitbed.services.transport.messages import CONTROLLER, Load, Message, OffloadAnswer, View
from splitbed.services.transport.packets import WORKER, Job, Packet, Plan, Result, Tensor
from splitbed.services.transport.wire import Buffer
from splitbed.services.worker.batching import Batcher
from splitbed.services.worker.pacing import Pacer
from splitbed.services.worker.pairing import Pairing

_REPORT_AFTER_S = 0.003

_TASKS = Gauge("splitbed_worker_tasks", "Tasks at this worker")
_WORK = Counter("splitbed_worker_work_seconds", "Profiled core-seconds of the layers run")
_REFUSED = Counter("splitbed_worker_refused_tasks", "Tasks failed because the queue was full")


class Worker(Unit):
    role = "worker"

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._node = next(node for node in self.scenario.nodes if node.name == self.settings.node)
        self._thread = SideThread(gives_way=self.scenario.pace)
        self._engine = await self._thread.run(Engine, self.scenario.workload)
        self._pacer = Pacer(self._node.cpus, self.clock)
        self._batcher = Batcher(self, self._load)
        self._pairing = Pairing(self.scenario.workload.queue_limit, self._admit)
        self._admitted = 0
        self._shares: list[float] = []
        _TASKS.set_function(lambda: self._admitted)
        self._listening = consume(
            self.settings,
            on_job=lambda job: loop.call_soon_threadsafe(self._pairing.add_job, job),
            on_end=lambda: loop.call_soon_threadsafe(self.exit, RunError("the Celery worker stopped")),
        )
        self.attach(self._node.name, WORKER)

    @property
    def ready(self) -> bool:
        return super().ready and self._listening.is_set()

    def on_message(self, message: Message) -> None:
        if isinstance(message, OffloadAnswer):
            self._batcher.on_answer(message)

    def on_view(self, before: View) -> None:
        self._report_load()

    def on_packet(self, packet: Packet, payload: memoryview, node: str) -> None:
        if isinstance(packet, Tensor):
            self._pairing.add_tensor(packet, payload)

    def _admit(self, job: Job, tensor: memoryview) -> None:
        if self._admitted >= self.scenario.workload.queue_limit:
            _REFUSED.inc()
            self.send(job.service, Result(job, None, "overload"))
            return
        self._admitted += 1
        self.spawn(self._serve(job, tensor, idle=self._admitted == 1))

    async def _serve(self, job: Job, tensor: Buffer, idle: bool) -> None:
        try:
            if job.plan is None:
                job.plan = await self._batcher.plan(job.cut, idle)
                job.marks.append(("dispatch_ms", self.clock.now_s()))
            else:
                job.marks.append(("transfer_ms", self.clock.now_s()))
            await self._follow(job.plan, job, tensor)
        finally:
            self._admitted -= 1

    async def _follow(self, plan: Plan, job: Job, tensor: Buffer) -> None:
        """Run the layers that the plan gives this node, and send on what remains."""
        if job.cut < plan.second_cut:
            node, stop, share = plan.node, plan.second_cut, plan.share
        else:
            node, stop, share = plan.cloud, self.profile.last, plan.cloud_share
        if node != self._node.name:
            send_job(self.bus, node, job)
            self.send(f"{node}/{WORKER}", Tensor.of(job), tensor)
            return
        if stop < self.profile.last:
            # The cloud's job crosses Celery while these layers run.
            send_job(self.bus, plan.cloud, replace(job, cut=stop))
        output = await self._compute(job, tensor, stop, share)
        if isinstance(output, bytes):
            job.cut = stop
            self.send(f"{plan.cloud}/{WORKER}", Tensor.of(job), output)
        else:
            self.send(job.service, Result(job, output, "error" if output is None else ""))

    async def _compute(self, job: Job, tensor: Buffer, stop: int, share: float) -> bytes | int | None:
        computed = self._thread.run(self._run, tensor, job.cut, stop)
        work_s = self.profile.work_s(job.cut, stop)
        self._shares.append(share)
        self._report_load()
        if self.scenario.pace:
            due_s = await self._pacer.start(work_s, share)
            await computed
            job.late_s += self.clock.now_s() - due_s
        output = await computed
        job.marks.append((f"{self._node.role}_ms", self.clock.now_s()))
        self._shares.remove(share)
        self._report_load()
        _WORK.inc(work_s)
        return output

    def _run(self, tensor: Buffer, start: int, stop: int) -> bytes | int | None:
        try:
            return self._engine.run(memoryview(tensor), start, stop)
        except Exception:  # A user's model may raise anything. That fails the task, not the node.
            logging.getLogger(__name__).exception("inference failed")
            return None

    def _report_load(self) -> None:
        """In a moment, so that the report does not take a core from the task that is just leaving."""
        asyncio.get_running_loop().call_later(
            _REPORT_AFTER_S, lambda: self.bus.send(CONTROLLER, self._load())
        )

    def _load(self) -> Load:
        return Load(self._node.name, len(self._shares), min(1.0, sum(self._shares)))
