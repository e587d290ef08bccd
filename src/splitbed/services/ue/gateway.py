"""Lets a load generator submit images as the scenario's UEs."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from fastapi import Depends, FastAPI, HTTPException, Query, Response

from splitbed.results.records import TaskRecord
from splitbed.services.base.web import Body, needs_token, new_app

Submit = Callable[[int, bytes, str, int | None], Awaitable[TaskRecord | None]]


def gateway(token: str, submit: Submit) -> FastAPI:
    app = new_app()

    @app.post("/tasks", dependencies=[Depends(needs_token(token))])
    async def run_task(
        image: Body,
        ue: Annotated[int, Query(ge=0)],
        name: Annotated[str, Query(max_length=500)] = "upload",
        label: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    ) -> Response:
        """Answer with the task's record when it ends. UE numbers wrap round."""
        record = await submit(ue, image, name, label)
        if record is None:
            raise HTTPException(503, "the run is not taking tasks")
        return Response(msgspec.json.encode(record), media_type="application/json")

    return app
