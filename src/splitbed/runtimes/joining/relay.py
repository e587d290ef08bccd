"""The one port that real devices reach. It keeps the run's token to itself, and times what they upload."""

import hmac
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import httpx
from fastapi import Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse

from splitbed.scenario.model import Scenario
from splitbed.services.base.web import needs_token, new_app
from splitbed.services.ue.joined import ABSENT_AFTER_S, DeviceReport, DeviceTask

MAX_UPLOAD_BYTES = 32 * 2**20
MAX_REPORTS_HZ = 20
_FASTEST_MBPS = 1000.0
# Less arrives in a few packets, whose spacing says little of the link.
_TIMED_BYTES = 8_000
_LONG_UPLOAD_S = 0.2


@dataclass
class _Seat:
    ue: int
    workload: str
    most_open: int
    name: str = ""
    key: str = ""
    heard_s: float = -ABSENT_AFTER_S
    reported_s: float = 0.0
    uplink_mbps: float = 0.0
    open_tasks: int = 0

    @property
    def is_free(self) -> bool:
        return time.monotonic() - self.heard_s > ABSENT_AFTER_S or not self.key

    async def receive(self, request: Request) -> tuple[bytes, float]:
        """The body, and how long it took to arrive."""
        began_s, body, first = time.monotonic(), bytearray(), (0.0, 0)
        async for chunk in request.stream():
            body += chunk
            self.heard_s = time.monotonic()
            first = first if first[1] else (self.heard_s, len(body))
            if len(body) > MAX_UPLOAD_BYTES:
                raise HTTPException(413, f"a device may send at most {MAX_UPLOAD_BYTES // 2**20} MiB at once")
            # On a link that has just turned slow, the end of a large upload would be late news.
            if self.heard_s - first[0] > _LONG_UPLOAD_S:
                self._note_rate(len(body), *first)
        self._note_rate(len(body), *first)
        return bytes(body), time.monotonic() - began_s

    def _note_rate(self, size_bytes: int, first_s: float, first_bytes: int) -> None:
        """A shaper lets a first burst through at once, so the rate is that of the rest."""
        if size_bytes >= _TIMED_BYTES:
            later_mbit, spread_s = (size_bytes - first_bytes) * 8e-6, self.heard_s - first_s
            self.uplink_mbps = min(later_mbit / spread_s, _FASTEST_MBPS) if later_mbit else _FASTEST_MBPS


def relay(scenario: Scenario, secret: str, kit: Path, gateway: httpx.AsyncClient) -> FastAPI:
    """`gateway` reaches the testbed's, with the run's token."""
    app, invited, names = new_app(), [Depends(needs_token(secret))], list(scenario.named_workloads)
    groups = zip(scenario.ues, scenario.workloads_of_groups, strict=True)
    of_ues = [(group.joined, names[number]) for group, number in groups for _ in range(group.count)]
    seats = [
        _Seat(ue, name, scenario.named_workloads[name].queue_limit)
        for ue, (joined, name) in enumerate(of_ues)
        if joined
    ]

    async def own_seat(authorization: Annotated[str, Header()] = "") -> _Seat:
        for seat in seats:
            if seat.key and hmac.compare_digest(authorization.encode(), f"Bearer {seat.key}".encode()):
                return seat
        raise HTTPException(401, "this device has no seat; join again")

    async def pass_on(path: str, **request: object) -> httpx.Response:
        try:
            return await gateway.post(path, **request)  # type: ignore[arg-type]
        except httpx.TransportError:
            return httpx.Response(502, json={"detail": "the testbed does not answer"})

    Seat = Annotated[_Seat, Depends(own_seat)]

    @app.get("/kit", dependencies=invited)
    async def give_kit() -> FileResponse:
        return FileResponse(kit)

    @app.post("/seat", dependencies=invited)
    async def take_seat(
        name: Annotated[str, Query(max_length=100)], workload: Annotated[str, Query(max_length=100)] = ""
    ) -> dict[str, object]:
        """A device that returns gets its UE back, with that UE's state, unless another has needed it."""
        free = [seat for seat in seats if seat.is_free and workload in ("", seat.workload)]
        returning = [seat for seat in seats if seat.name == name and seat.key]
        if not free or not all(seat.is_free for seat in returning):
            raise HTTPException(409, "no joined UE is free for this name and workload")
        seat = min(free, key=lambda seat: (seat.name != name, bool(seat.key)))
        seat.name, seat.key, seat.heard_s, seat.uplink_mbps = (
            name,
            secrets.token_hex(16),
            time.monotonic(),
            0.0,
        )
        return {"ue": seat.ue, "workload": seat.workload, "key": seat.key}

    @app.post("/probe")
    async def probe(seat: Seat, request: Request) -> dict[str, float]:
        await seat.receive(request)
        return {"uplink_mbps": seat.uplink_mbps}

    @app.post("/report")
    async def report(seat: Seat, given: Annotated[DeviceReport, Query()]) -> Response:
        now_s = seat.heard_s = time.monotonic()
        if now_s - seat.reported_s < 1 / MAX_REPORTS_HZ:
            raise HTTPException(429, f"a device may report at most {MAX_REPORTS_HZ} times a second")
        seat.reported_s, fields = now_s, given.model_dump() | {"uplink_mbps": seat.uplink_mbps}
        answer = await pass_on(f"/joined/{seat.ue}/report", json=fields)
        return Response(answer.content, answer.status_code, media_type="application/json")

    @app.post("/tasks")
    async def run_task(seat: Seat, task: Annotated[DeviceTask, Query()], request: Request) -> Response:
        """The head of the answer says that the upload is over. Its body, later, is the task's record."""
        if seat.open_tasks >= seat.most_open:
            raise HTTPException(429, f"a device may have at most {seat.most_open} tasks open")
        made, task.upload_s = await seat.receive(request)

        async def ended() -> AsyncIterator[bytes]:
            seat.open_tasks += 1
            try:
                query = task.model_dump(exclude_none=True)
                yield (await pass_on(f"/joined/{seat.ue}/tasks", params=query, content=made)).content
            finally:
                seat.open_tasks -= 1

        return StreamingResponse(ended(), media_type="application/json")

    return app
