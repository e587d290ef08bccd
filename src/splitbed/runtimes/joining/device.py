"""Makes this machine a UE of a testbed: it runs its first layers here, and sends over its own network."""

import asyncio
import contextlib
import math
import os
import statistics
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from splitbed.dnn.engine import Engine
from splitbed.dnn.files import digest
from splitbed.dnn.workload import Sample, workload_samples
from splitbed.errors import InputError, RunError
from splitbed.runtimes.joining.invitation import split_address
from splitbed.runtimes.joining.kit import JoinCode, Kit, open_kit
from splitbed.scenario.workload import Workload
from splitbed.services.ue.joined import ABSENT_AFTER_S
from splitbed.world.arrivals import Schedule
from splitbed.world.values import pack

_GONE_AFTER_S = 60.0
_MOST_KIT_BYTES = 8 * 2**30
# While its tasks are too small to show the link's rate, it sends about this much of the link's time.
_PROBE_EVERY_S, _PROBE_S = 2.0, 0.1
# Tasks wait behind a probe, and the link may have turned slow since the last.
_LEAST_PROBE_BYTES, _MOST_PROBE_BYTES = 16_000, 64_000


class Device:
    """Args:
    changes: To the workload that it is given, such as its own `images`.
    hardware: The threads and the accelerator that run its layers.
    show: Is told what happens.
    """

    def __init__(
        self,
        address: str,
        code: JoinCode,
        name: str,
        workload: str,
        changes: dict[str, Any],
        hardware: tuple[int, str],
        show: Callable[[str], None],
    ) -> None:
        host, port = split_address(address)
        self._url, self._code, self._show = httpx.URL(scheme="http", host=host, port=port), code, show
        self._wish, self._changes, self._hardware = {"name": name, "workload": workload}, changes, hardware
        self._round_trips_s: deque[float] = deque(maxlen=20)
        self._sending = asyncio.Lock()
        self._failed, self._timed_s, self._probe_bytes = 0, -math.inf, _LEAST_PROBE_BYTES

    async def run(self) -> None:
        """Until the testbed has been out of reach for a minute."""
        limits, timeout = httpx.Limits(max_connections=None), httpx.Timeout(ABSENT_AFTER_S, read=60, write=60)
        with tempfile.TemporaryDirectory() as folder:
            async with httpx.AsyncClient(
                base_url=self._url, limits=limits, timeout=timeout, trust_env=False
            ) as http:
                self._http = http
                try:
                    kit = await self._fetch_kit(Path(folder))
                    self._wish["workload"] = self._load(kit)
                    await self._take_seat()
                except httpx.TransportError as error:
                    raise InputError(
                        f"{self._url} does not answer ({error!r}); is `splitbed invite` listening there?"
                    ) from None
                await self._play(kit)

    async def _fetch_kit(self, folder: Path) -> Kit:
        async with self._http.stream("GET", "/kit", headers=_bearer(self._code.secret)) as answer:
            if answer.status_code != 200:
                raise InputError(
                    f"{self._url} refuses this join code; copy the current one from `splitbed invite`"
                )
            with (archive := folder / "kit.zip").open("wb") as file:
                async for chunk in answer.aiter_raw():
                    if file.write(chunk) and file.tell() > _MOST_KIT_BYTES:
                        break
        if digest(archive) != self._code.kit_digest:
            raise RunError(
                f"what {self._url} sent is not the model that the join code names, so it was not run"
            )
        return open_kit(archive, folder / "kit")

    def _load(self, kit: Kit) -> str:
        name = self._wish["workload"] or (next(iter(kit.workloads)) if len(kit.workloads) == 1 else "")
        if name not in kit.workloads:
            raise InputError(f"--workload: choose from {', '.join(kit.workloads)}")
        self._workload: Workload = kit.workloads[name].model_copy(update=self._changes)
        self._engine, self._samples = (
            Engine(self._workload, *self._hardware),
            workload_samples(self._workload),
        )
        self._cut, prepared = self._engine.last, self._engine.load(self._samples[0].path.read_bytes())
        self._whole_s = statistics.median(self._compute(prepared, self._cut)[1] for _ in range(3))
        return name

    async def _take_seat(self) -> None:
        """It waits for its last life's seat, which is held for a few seconds."""
        for _ in range(math.ceil(ABSENT_AFTER_S) + 2):
            answer = await self._http.post("/seat", params=self._wish, headers=_bearer(self._code.secret))
            if answer.status_code == 200:
                self._ue, self._http.headers = answer.json()["ue"], _bearer(answer.json()["key"])
                self._show(
                    f"Joined as UE {self._ue}. The whole model takes {self._whole_s * 1e3:.0f} ms here."
                )
                return
            await asyncio.sleep(1)
        raise InputError(
            f"{self._url}: {answer.json()['detail']}; raise the group's count, or give another --name"
        )

    async def _play(self, kit: Kit) -> None:
        self._waiting: asyncio.Queue[tuple[float, Sample, Any]] = asyncio.Queue(self._workload.queue_limit)
        async with asyncio.TaskGroup() as self._tasks:
            works = [
                self._tasks.create_task(work) for work in (self._arrive(kit), self._work(), self._probe())
            ]
            await self._report(min(max(kit.frame_s, 0.1), 1.0))
            for work in works:
                work.cancel()

    async def _report(self, every_s: float) -> None:
        heard_s = time.monotonic()
        while time.monotonic() - heard_s < _GONE_AFTER_S:
            failed = min(self._failed, 1000)
            report = {"whole_s": self._whole_s, "queued_tasks": self._waiting.qsize(), "failed_tasks": failed}
            try:
                answer = await self._http.post("/report", params=report, timeout=ABSENT_AFTER_S)
                if answer.status_code == 401:
                    await self._take_seat()
                elif answer.status_code == 200:
                    heard_s, self._failed = time.monotonic(), self._failed - failed
                    if (cut := answer.json()["cut"]) != self._cut:
                        self._cut = cut
                        self._show(f"Cutting at {self._engine.names[cut]}.")
            except httpx.ConnectError as error:
                # A refusal comes from the host itself, where a network that is down says nothing.
                if _was_refused(error):
                    break
            except httpx.TransportError:
                pass
            await asyncio.sleep(every_s)
        self._show("The testbed has ended, or is out of reach.")

    async def _probe(self) -> None:
        while True:
            with contextlib.suppress(httpx.HTTPError):
                async with self._sending:
                    sent_s = time.monotonic()
                    await self._http.post("/probe")
                    self._round_trips_s.append(time.monotonic() - sent_s)
                    if time.monotonic() - self._timed_s > _PROBE_EVERY_S:
                        answer = await self._http.post("/probe", content=os.urandom(self._probe_bytes))
                        size_bytes = answer.raise_for_status().json()["uplink_mbps"] * 1e6 / 8 * _PROBE_S
                        self._probe_bytes = round(min(max(size_bytes, _LEAST_PROBE_BYTES), _MOST_PROBE_BYTES))
            await asyncio.sleep(_PROBE_EVERY_S)

    async def _arrive(self, kit: Kit) -> None:
        began_s = time.monotonic()
        for time_s, index in Schedule(self._workload, kit.seed, kit.duration_s).of_ue(
            self._ue, len(self._samples)
        ):
            sample = self._samples[index]
            # As for an emulated UE, reading the input is no part of its task.
            prepared = await asyncio.to_thread(self._engine.load, sample.path.read_bytes())
            await asyncio.sleep(began_s + time_s - time.monotonic())
            try:
                self._waiting.put_nowait((began_s + time_s, sample, prepared))
            except asyncio.QueueFull:
                self._failed += 1

    async def _work(self) -> None:
        while True:
            arrived_s, sample, prepared = await self._waiting.get()
            if time.monotonic() - arrived_s > self._workload.give_up_s:
                self._failed += 1
                continue
            cut = self._cut
            made, compute_s = await asyncio.to_thread(self._compute, prepared, cut)
            async with self._sending:
                times_s = {
                    "queue_s": max(0.0, time.monotonic() - arrived_s - compute_s),
                    "compute_s": compute_s,
                }
                query: dict[str, Any] = times_s | {
                    "cut": cut,
                    "name": sample.name[:500],
                    "round_trip_s": min(self._round_trips_s, default=0.0),
                }
                query |= {} if sample.label is None else {"label": sample.label}
                try:
                    answer = await self._http.send(
                        self._http.build_request("POST", "/tasks", params=query, content=made), stream=True
                    )
                except httpx.TransportError:
                    self._failed += 1
                    continue
            if len(made) >= _LEAST_PROBE_BYTES:
                self._timed_s = time.monotonic()
            self._failed += answer.status_code != 200
            self._tasks.create_task(_finish(answer))

    def _compute(self, prepared: Any, cut: int) -> tuple[bytes, float]:
        began_s, made = time.perf_counter(), self._engine.front(prepared, cut)
        return pack(made) if cut == self._engine.last else made, time.perf_counter() - began_s


def _bearer(secret: str) -> httpx.Headers:
    return httpx.Headers({"Authorization": f"Bearer {secret}"})


def _was_refused(error: BaseException | None) -> bool:
    while error and not isinstance(error, ConnectionRefusedError):
        error = error.__cause__ or error.__context__
    return error is not None


async def _finish(answer: httpx.Response) -> None:
    """The testbed has the task by now, and records how it ends."""
    with contextlib.suppress(httpx.TransportError):
        await answer.aread()
    await answer.aclose()
