"""What the two HTTP APIs share: the token, a size limit, errors as messages, and the server."""

import contextlib
import hmac
import socket
from collections.abc import Callable, Coroutine, Iterator
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse

from splitbed.errors import InputError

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


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """SIGTERM is the unit's own."""
        yield


def serve_api(app: FastAPI, host: str, port: int, spawn: Callable[[Coroutine[Any, Any, Any]], object]) -> int:
    """Serve on the unit's event loop, and return the port."""
    listener = socket.create_server((host, port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
    spawn(_Server(config).serve([listener]))
    return listener.getsockname()[1]
