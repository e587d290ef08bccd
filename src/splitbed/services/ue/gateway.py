"""Lets a load generator submit images as the scenario's UEs, and `splitbed invite` pass on real devices."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Response

from splitbed.results.records import TaskRecord
from splitbed.services.base.web import Body, needs_token, new_app
from splitbed.services.ue.joined import DeviceReport, DeviceTask, Joined

Submit = Callable[[int, bytes, str, int | None], Awaitable[TaskRecord | None]]


def gateway(token: str, submit: Submit, joined: Joined, cut_of: Callable[[int], int]) -> FastAPI:
    app, api = new_app(), APIRouter(dependencies=[Depends(needs_token(token))])

    @api.post("/tasks")
    async def run_task(
        image: Body,
        ue: Annotated[int, Query(ge=0)],
        name: Annotated[str, Query(max_length=500)] = "upload",
        label: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    ) -> Response:
        """Answer with the task's record when it ends. UE numbers wrap round."""
        return _as_json(await submit(ue, image, name, label))

    @api.post("/joined/{ue}/report")
    async def hear_device(ue: int, report: DeviceReport) -> dict[str, int]:
        joined.hear(ue, report)
        return {"cut": cut_of(ue)}

    @api.post("/joined/{ue}/tasks")
    async def run_device_task(ue: int, made: Body, task: Annotated[DeviceTask, Query()]) -> Response:
        return _as_json(await joined.submit(ue, task, made))

    app.include_router(api)
    return app


def _as_json(record: TaskRecord | None) -> Response:
    if record is None:
        raise HTTPException(503, "the run is not taking tasks")
    return Response(msgspec.json.encode(record), media_type="application/json")
