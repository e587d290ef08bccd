"""How often a run's answers can be expected to be the whole model's, given what its codec loses."""

import math

from msgspec import Struct

from splitbed.control.cost import is_lossy
from splitbed.results.loading import Run


class Agreement(Struct):
    expected: float | None
    """The mean over completed tasks, less the unknown ones. A task's is the product of its cuts'."""
    unknown_tasks: int
    unknown_cuts: list[str]
    """Lossy cuts that those tasks crossed, and that the profile has no agreement for."""


def expected_agreement(run: Run) -> Agreement | None:
    """None if no completed task crossed a lossy cut."""
    lossy, count, agreeing, unknown_cuts = False, 0, 0.0, set()
    for name, own in run.by_workload.items():
        known = {cut.name: cut.agreement for cut in own.profile.cuts if cut.agreement is not None}
        for cuts, tasks in _lossy_routes(own):
            lossy |= bool(cuts)
            if unknown := cuts - known.keys():
                unknown_cuts |= {f"{cut} of {name}" if run.has_several_workloads else cut for cut in unknown}
            else:
                count += tasks
                agreeing += tasks * math.prod(known[cut] for cut in cuts)
    if not lossy:
        return None
    return Agreement(agreeing / count if count else None, len(run.completed) - count, sorted(unknown_cuts))


def _lossy_routes(run: Run) -> list[tuple[set[str], int]]:
    """The lossy cuts that tasks of one workload crossed together, and how many did."""
    return [
        ({cut for cut in cuts if is_lossy(run.scenario.workload, run.profile, cut)}, int(tasks))
        for cuts, tasks in run.completed[["cut", "second_cut"]].value_counts().to_dict().items()
        if isinstance(cuts, tuple)
    ]
