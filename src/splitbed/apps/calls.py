"""One call of an app, from the pages that it starts with to the changes that it asks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from splitbed.apps.api import App, AppTask
from splitbed.apps.journal import Entry, to_entries
from splitbed.apps.pages import Change, Pages
from splitbed.apps.state import BadState, State
from splitbed.plugins.loading import describe_failure
from splitbed.world.values import NotPlain, to_json

MAX_RESULT_LENGTH = 1_000_000
MAX_TASK_CHANGE_BYTES = 256_000_000
START_TIMEOUT_S = 60.0
_MOST_DETAIL = 500

ERROR, TIMEOUT = "app_error", "app_timeout"
"""Reasons for which a task fails."""


class AppFailure(Exception):
    """For a failure whose place in the source would tell the user nothing."""

    def __init__(self, message: str, reason: str = ERROR) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(slots=True)
class Outcome:
    took_s: float = 0.0
    reason: str = ""
    """Why it failed, if it did."""
    detail: str = ""
    result: str = ""
    """JSON, or empty if the app returned None."""
    changes: list[Change] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    """The same for the journal."""
    opened: dict[str, Any] = field(default_factory=dict)

    def apply_to(self, pages: Pages) -> None:
        pages.apply(self.changes)
        pages.opened |= self.opened


def timed_out(timeout_s: float) -> Outcome:
    return Outcome(timeout_s, TIMEOUT, f"no answer within {timeout_s:g} s; see service.app_timeout_ms")


def call_start(app: App, pages: Pages, ue: int, clock: Callable[[], float]) -> Outcome:
    """The pages may hold part of an earlier start, whose service died."""

    def start(state: State) -> None:
        state.clear()
        app.start(state, ue)

    return _call(start, pages, clock)


def call_handle(app: App, pages: Pages, task: AppTask, clock: Callable[[], float]) -> Outcome:
    outcome = _call(lambda state: app.handle(state, task), pages, clock)
    # They reach the journal in one step, which keeps Redis from all else.
    if sum(len(content) for _, _, content in outcome.changes) > MAX_TASK_CHANGE_BYTES:
        keys = list(dict.fromkeys(key for key, _, _ in outcome.changes))
        detail = f"state keys {keys[:3]} change by over {MAX_TASK_CHANGE_BYTES // 10**6} MB at once"
        return Outcome(outcome.took_s, ERROR, detail)
    return outcome


def _call(act: Callable[[State], Any], pages: Pages, clock: Callable[[], float]) -> Outcome:
    began_s, state = clock(), State(pages)
    try:
        result = _as_text(act(state))
        changes = state.changes()
        outcome = Outcome(result=result, changes=changes, entries=to_entries(changes), opened=state.opened)
    except AppFailure as failure:
        outcome = Outcome(reason=failure.reason, detail=str(failure))
    except BadState as error:
        outcome = Outcome(reason=ERROR, detail=str(error))
    except BaseException as error:  # Even sys.exit() in a user's code only fails its task.
        outcome = Outcome(reason=ERROR, detail=describe_failure(error))
    outcome.took_s, outcome.detail = clock() - began_s, outcome.detail[:_MOST_DETAIL]
    return outcome


def _as_text(result: Any) -> str:
    try:
        text = "" if result is None else to_json(dict(result) if isinstance(result, State) else result)
    except NotPlain as error:
        raise AppFailure(f"the result cannot be saved: {error}") from None
    if len(text) > MAX_RESULT_LENGTH:
        raise AppFailure(
            f"the result has {len(text):,} characters as JSON; the limit is {MAX_RESULT_LENGTH:,}"
        )
    return text.encode(errors="backslashreplace").decode()
