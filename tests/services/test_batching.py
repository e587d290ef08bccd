import asyncio
import time
from types import SimpleNamespace

from live.harness import TWO_CELLS

from splitbed.scenario.model import Scenario
from splitbed.services.base.clock import Clock
from splitbed.services.base.timers import Timers
from splitbed.services.transport.messages import Load, OffloadAnswer, RunState
from splitbed.services.transport.packets import Plan
from splitbed.services.worker.batching import Batcher, Kind


def test_a_batch_is_asked_about_with_the_load_at_the_end_of_its_window():
    async def scene():
        requests, running = asyncio.Queue(), ["an earlier task"]
        unit = SimpleNamespace(
            scenario=Scenario.model_validate(TWO_CELLS),
            identity="worker-edge-a.1",
            clock=Clock(1, time.monotonic, Timers(asyncio.get_running_loop())),
            hears_controller=True,
            run_state=RunState(),
            bus=SimpleNamespace(send=lambda _, request: requests.put_nowait(request)),
        )
        batcher = Batcher(unit, lambda: Load("edge-a", len(running), 0.0))
        planned = asyncio.gather(
            batcher.plan("0-0", Kind(0, 2), idle=False), batcher.plan("1-0", Kind(0, 2), idle=False)
        )
        asyncio.get_running_loop().call_soon(running.clear)
        request = await asyncio.wait_for(requests.get(), 5)
        batcher.on_answer(OffloadAnswer(request.number, [Plan(3, "edge-a"), Plan(3, "edge-b")], 0.0))
        return len(request.batch), request.load.tasks, [plan.node for plan, _ in await planned]

    assert asyncio.run(scene()) == (2, 0, ["edge-a", "edge-b"])
