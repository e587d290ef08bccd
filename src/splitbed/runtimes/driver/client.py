"""Talks to a testbed's controller."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urldefrag

import httpx
import msgspec
import numpy as np

from splitbed.control.api import Decision, Floats, Observation
from splitbed.control.plain import observation_from
from splitbed.errors import InputError, RunError
from splitbed.plugins.own_folder import Files
from splitbed.results.records import MigrationRecord, Record
from splitbed.scenario.model import Slot
from splitbed.services.status import (
    DesiredUnits,
    MoveRequest,
    QuestionOffer,
    QuestionRequest,
    Status,
    StopRequest,
    SwapRequest,
)
from splitbed.services.transport.messages import decode_as

# A supervisor that waits for a paused controller is late in ending that pause.
_AT_ONCE_S = 0.3
_PROMPT_S = 5.0
_PATIENT_S = 600.0


class Unreachable(RunError):
    """The controller is not up yet, is gone, or is the victim of a fault."""


@dataclass(frozen=True)
class Question:
    """What an `external` slot must decide on. Once the run has `ended` it has only the final figures."""

    ue_costs: Floats
    """Of each UE's ended tasks and migrations so far."""
    completed: int
    failed: int
    missed: int
    id: str = ""
    slot: Slot | None = None
    observation: Observation | None = None

    @property
    def ended(self) -> bool:
        return self.observation is None


class ControlClient:
    def __init__(self, url: str, token: str) -> None:
        # The console's address ends with the token, and messages show the URL.
        self.url, self.token = urldefrag(url).url, token
        # A proxy from the environment must never see the token.
        self._http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {token}"}, trust_env=False
        )

    def status(self) -> Status:
        return msgspec.json.decode(self._request("GET", "status", None, _PROMPT_S), type=Status)

    def scenario(self) -> dict[str, Any]:
        return msgspec.json.decode(self._request("GET", "scenario", None, _PATIENT_S))

    def desired(self, last_fault: int) -> DesiredUnits:
        return msgspec.json.decode(
            self._request("POST", f"desired?last_fault={last_fault}", None, _AT_ONCE_S), type=DesiredUnits
        )

    def records(self, after: str) -> tuple[str, list[Record]]:
        """The next cursor and records. Passing a cursor lets the testbed forget what came before it."""
        answer = self._request("POST", f"records?after={after}", None, _PROMPT_S)
        cursor, batches = msgspec.msgpack.decode(answer, type=tuple[str, list[bytes]])
        return cursor, [record for batch in batches for record in _decode_batch(batch)]

    def agent_files(self) -> dict[str, Files]:
        return decode_as(self._request("GET", "agent-files", None, _PROMPT_S), dict[str, Files])

    def question(self, answer: tuple[str, Decision] | None = None, wait_s: float = 1.0) -> Question | None:
        """Give the answer to a question, by its id, and wait for the next. None if there is none in time.

        The run starts only after the first call. An answer after `agents.timeout_ms` is ignored.
        """
        request = QuestionRequest(answer and (answer[0], vars(answer[1])), float(wait_s))
        offer = decode_as(
            self._request("POST", "question", request, wait_s + _PROMPT_S), QuestionOffer | None
        )
        if offer is None:
            return None
        figures = np.array(offer.ue_costs), offer.completed, offer.failed, offer.missed
        if (ask := offer.ask) is None:
            return Question(*figures)
        return Question(*figures, ask.question, ask.slot, observation_from(ask.slot, ask.fields))

    def swap(self, request: SwapRequest) -> None:
        self._request("POST", "agents", request, _PATIENT_S)

    def move(self, request: MoveRequest) -> list[MigrationRecord]:
        """Returns when the migrations have ended."""
        answer = self._request("POST", "migrations", request, _PATIENT_S)
        return msgspec.json.decode(answer, type=list[MigrationRecord])

    def inject(self, fault: dict[str, Any]) -> None:
        self._request("POST", "faults", fault, _PATIENT_S)

    def stop(self, interrupt: bool = False) -> None:
        self._request("POST", "stop", StopRequest(interrupt), _PROMPT_S)

    def _request(self, method: str, path: str, body: object, timeout_s: float) -> bytes:
        try:
            response = self._http.request(method, f"/api/{path}", content=_encode(body), timeout=timeout_s)
        except httpx.TransportError as error:
            raise Unreachable(f"the controller at {self.url} does not answer ({error})") from error
        if response.status_code == httpx.codes.BAD_REQUEST:
            raise InputError(*response.json()["problems"])
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise InputError(
                f"the controller at {self.url} refuses this token; set SPLITBED_TOKEN to the run's own"
            )
        if response.is_error:
            raise RunError(
                f"the controller at {self.url} answered {response.status_code}: {response.text[:200]}"
            )
        return response.content


def _as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__} cannot be sent to a testbed")
    return value.tolist()


_encode = msgspec.json.Encoder(enc_hook=_as_list).encode
_decode_batch = msgspec.msgpack.Decoder(list[Record]).decode
