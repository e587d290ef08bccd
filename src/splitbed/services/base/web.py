"""What the two HTTP APIs share: the token, a size limit, errors as messages, and the server."""

import hmac
import socket
from collections.abc import Callable
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse

from splitbed.errors import InputError
from splitbed.services.base.unit import Unit

MAX_BODY_BYTES = 64 * 2**20


def new_app() -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(InputError)
    async def refuse(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"problems": error.problems}, 400)

    return app


def needs_token(token: str) -> Callable[..., object]:
    async def check(authorization: Annotated[str, Header()] = "") -> None:
        if not hmac.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise HTTPException(401, "send the run's token as `Authorization: Bearer TOKEN`")

    return check


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"a request may hold at most {MAX_BODY_BYTES // 2**20} MiB")
    return bytes(body)


Body = Annotated[bytes, Depends(_body)]
"""The raw body. It is read only once the token has been accepted."""


def serve_api(unit: Unit, app: FastAPI) -> int:
    """Serve on the unit's event loop, and return the port."""
    listener = socket.create_server((unit.settings.bind_host, unit.settings.api_port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
    unit.spawn(uvicorn.Server(config)._serve([listener]))  # serve() would take over SIGTERM.
    return listener.getsockname()[1]
