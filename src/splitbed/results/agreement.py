"""How often a run's answers can be expected to be the whole model's, given what its codec loses."""

import math

from msgspec import Struct

from splitbed.results.loading import Run
from splitbed.world.profile import INPUT_CUT, OUTPUT_CUT


class Agreement(Struct):
    expected: float | None
    """The mean over completed tasks, less the unknown ones. A task's is the product of its cuts'."""
    unknown_tasks: int
    unknown_cuts: list[str]
    """Lossy cuts that those tasks crossed, and that the profile has no agreement for."""


def expected_agreement(run: Run) -> Agreement | None:
    """None if no completed task crossed a lossy cut."""
    measured = {cut.name: cut.agreement for cut in run.profile.cuts}
    routes = [
        ({cut for cut in cuts if _is_lossy(run, cut)}, int(tasks))
        for cuts, tasks in run.completed[["cut", "second_cut"]].value_counts().to_dict().items()
        if isinstance(cuts, tuple)
    ]
    crossed = {cut for cuts, _ in routes for cut in cuts}
    if not crossed:
        return None
    known = {cut: share for cut, share in measured.items() if share is not None}
    counted = [(cuts, tasks) for cuts, tasks in routes if cuts <= known.keys()]
    count = sum(tasks for _, tasks in counted)
    agreeing = sum(tasks * math.prod(known[cut] for cut in cuts) for cuts, tasks in counted)
    return Agreement(
        agreeing / count if count else None, len(run.completed) - count, sorted(crossed - known.keys())
    )


def _is_lossy(run: Run, cut: str) -> bool:
    workload, raw = run.scenario.workload, run.profile.codec == "raw"
    if workload.synthetic or cut in ("", OUTPUT_CUT):
        return False
    if cut == INPUT_CUT:
        return workload.input_codec == "jpeg" if workload.input_codec else not raw
    return not raw
