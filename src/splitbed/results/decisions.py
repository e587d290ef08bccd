"""decisions.csv: closed accounts as rows, and the rows as outcomes again, for learning offline."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from splitbed.control import plain
from splitbed.control.api import EndedTasks, Outcome
from splitbed.control.feedback import Account, Feedback
from splitbed.errors import InputError
from splitbed.results.records import DecisionRecord
from splitbed.scenario.model import SLOTS, Scenario, Slot

if TYPE_CHECKING:
    from splitbed.results.loading import Run

_DECIDED_AGAIN = "-"


class DecisionRows:
    """Rows must be written in the order that they are made, since each leaves out what the last said."""

    def __init__(self, scenario: Scenario) -> None:
        self._cells = [edge.name for edge in scenario.edges]
        self._saves_observations = scenario.agents.save_observations
        self._changes: dict[tuple[Slot, str], plain.Changes] = defaultdict(plain.Changes)

    def row(self, account: Account) -> DecisionRecord:
        slot, seen, node = account.slot, account.observation, ""
        ids = [f"{task.ue}-{task.number}" for task in account.tasks]
        if slot == "offload":
            node, by_place = seen.chain[0], dict(zip(account.places, ids, strict=True))
            ids = [by_place.get(place, _DECIDED_AGAIN) for place in range(seen.batch_size)]
        elif slot == "migration":
            node = self._cells[seen.source]
        return DecisionRecord(
            time_s=account.time_s,
            number=account.number,
            slot=slot,
            agent=account.agent,
            node=node,
            fallback=account.fallback,
            tasks=len(account.tasks),
            cost=account.cost,
            decision=plain.to_json(vars(account.decision)),
            observation=plain.to_json(self._changes[slot, node].of(seen)) if self._saves_observations else "",
            task_ids=" ".join(ids),
        )


def transitions(run: "Run", slot: Slot, task_costs: Any) -> list[Outcome[Any, Any]]:
    """`task_costs` has an entry for each row of `run.tasks`."""
    if slot not in SLOTS:
        raise InputError(f"there is no slot {slot!r}; choose from {', '.join(SLOTS)}")
    rows = run.decisions[run.decisions.slot == slot]
    if (rows.observation == "").any():
        raise InputError("this run saved no observations; run it with `agents.save_observations: true`")
    try:
        read = sorted(_read(rows, slot), key=lambda each: (each[0].time_s, each[0].number))
    except (msgspec.DecodeError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{run.path / 'decisions.csv'}: not as splitbed wrote it ({str(error)[:120]}). "
            "If a spreadsheet saved it, restore the original."
        ) from error
    # Asking the same questions again links each to the next, as it was during the run.
    feedback, tasks = Feedback([slot]), _Tasks(run, task_costs)
    accounts = [feedback.ask(slot, observation) for _, observation, _ in read]
    return [
        Outcome(observation, decision, row.cost, account.next_observation, tasks.of(slot, row.task_ids))
        for (row, observation, decision), account in zip(read, accounts, strict=True)
    ]


def _read(rows: Any, slot: Slot) -> Iterator[tuple[Any, Any, Any]]:
    known: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in rows.itertuples():
        known[row.node] = plain.updated(known[row.node], msgspec.json.decode(row.observation))
        decision = plain.decision_from(slot, msgspec.json.decode(row.decision))
        yield row, plain.observation_from(slot, known[row.node]), decision


class _Tasks:
    def __init__(self, run: "Run", costs: Any) -> None:
        tasks = run.tasks
        completed = (tasks.status == "completed").to_numpy()
        self._rows = {task_id: row for row, task_id in enumerate(tasks.task_id)}
        stages_ms = {
            "radio_s": tasks.radio_ms,
            "node_s": tasks.edge_ms + tasks.router_ms,
            "cloud_s": tasks.cloud_ms,
        }
        self._columns = {name: ms.to_numpy() * completed / 1e3 for name, ms in stages_ms.items()} | {
            "ue": tasks.ue.to_numpy(),
            "latency_s": np.where(completed, tasks.latency_ms.to_numpy() / 1e3, np.nan),
            "cost": costs,
        }

    def of(self, slot: Slot, task_ids: str) -> EndedTasks:
        found = [(place, self._rows[id_]) for place, id_ in enumerate(task_ids.split()) if id_ in self._rows]
        places, rows = np.array(found, np.int64).reshape(-1, 2).T
        return EndedTasks(
            place=places if slot == "offload" else np.full(len(rows), -1),
            **{name: column[rows] for name, column in self._columns.items()},
        )
