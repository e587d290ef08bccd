"""What a run shows of the user's app: its failures, and how its state grew."""

import pandas as pd
from msgspec import Struct

from splitbed.results.loading import Run
from splitbed.scenario.specs import without_folders, without_home


class AppFigures(Struct):
    name: str
    state_bytes: int
    """Of all UEs, at the end."""
    largest_state_bytes: int
    """Of one UE, at the end."""
    first_error: str


def app_figures(run: Run) -> AppFigures | None:
    """None with the default app."""
    service = run.scenario.service
    if not service.has_app:
        return None
    errors = run.events[run.events.kind == "app"].sort_values("time_s", kind="stable").head(1)
    first_error = "".join(f"{error.subject}: {error.detail}" for error in errors.itertuples())
    # A run that was cut short has no final states, but its effects show how far they came.
    sizes = run.states.context_bytes if len(run.states) else state_sizes(run).groupby("ue").state_bytes.last()
    return AppFigures(
        name=service.image or without_folders(service.app or ""),
        state_bytes=int(sizes.sum()),
        largest_state_bytes=int(sizes.to_numpy().max(initial=0)),
        first_error=without_home(first_error),
    )


def state_sizes(run: Run) -> pd.DataFrame:
    """`time_s`, `ue` and that UE's `state_bytes` after each task that took effect, in order of time."""
    tasks = run.tasks.drop_duplicates("task_id")
    ended = tasks[["task_id"]].assign(time_s=tasks.submitted_s + tasks.latency_ms.fillna(0) / 1000)
    effects = _modelled_effects(run) if run.provenance.runtime == "twin" else run.effects
    sizes = effects[["task_id", "ue", "seq", "state_bytes"]].merge(ended).sort_values(["ue", "seq"])
    # Results may reach a UE in another order than that in which they took effect.
    sizes["time_s"] = sizes.groupby("ue").time_s.cummax()
    return sizes.sort_values("time_s", kind="stable")[["time_s", "ue", "state_bytes"]]


def _modelled_effects(run: Run) -> pd.DataFrame:
    """The twin holds no state, and takes its size from the app's profile."""
    effects = [
        (held := own.tasks.dropna(subset="seq")).assign(
            state_bytes=app.size_after(held.seq.to_numpy(int) + 1)
        )
        for own in run.by_workload.values()
        if (app := own.profile.app)
    ]
    return pd.concat(effects) if effects else run.effects
