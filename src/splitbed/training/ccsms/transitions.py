"""Turns an episode's decisions and costs into transitions.

A decision lasts until its members' next one, which may be a second or a minute later. Costs and the next
value are therefore discounted by time. Discounted by decision, staying would look cheap merely because it
leads to the next decision sooner.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from splitbed.agents.ccsms.features import MAX_CHOICES
from splitbed.agents.network import Singles
from splitbed.control.api import Floats
from splitbed.training.ccsms.episode import Charges

_NO_DECISION = -1


class Decision(NamedTuple):
    time_s: float
    members: tuple[int, ...]
    rows: Singles
    unit: float
    choice: int


def transitions(
    decisions: list[Decision],
    charges: Charges,
    discount: float,
    until_s: float,
    per_device: bool,
    with_all_choices: bool = False,
) -> dict[str, np.ndarray]:
    """Columns for a replay, in each decision's unit. Those after `until_s` only serve as next states.

    Members that next decide together share a transition and their mean reward, so after a split each
    subgroup continues from its parent's decision. With `per_device`, each member has its own.
    """
    pairs = [(ue, number) for number, decision in enumerate(decisions) for ue in decision.members]
    pairs.sort()
    times_s = np.array([decision.time_s for decision in decisions])
    rewards = _rewards(pairs, times_s, charges, discount) if pairs else []
    shared: dict[tuple[int, int, int], list[float]] = defaultdict(list)
    for place, (ue, number) in enumerate(pairs):
        if times_s[number] <= until_s:
            continues = place + 1 < len(pairs) and pairs[place + 1][0] == ue
            following = pairs[place + 1][1] if continues else _NO_DECISION
            shared[number, following, ue if per_device else 0].append(rewards[place])
    if not shared:
        return {}
    now, then, _ = np.array(list(shared)).T
    rows = np.zeros((len(decisions), MAX_CHOICES, decisions[0].rows.shape[1]), np.float32)
    for padded, decision in zip(rows, decisions, strict=True):
        padded[: len(decision.rows)] = decision.rows
    choices = np.array([decision.choice for decision in decisions])
    counts = np.array([len(decision.rows) for decision in decisions])
    units = np.array([decision.unit for decision in decisions])
    discounts = np.where(then == _NO_DECISION, 0.0, discount ** (times_s[then] - times_s[now]))
    all_choices = {
        "rows": rows[now],
        "open": np.arange(MAX_CHOICES) < counts[now, None],
        "choice": choices[now],
    }
    return (all_choices if with_all_choices else {}) | {
        "row": rows[now, choices[now]],
        "reward": np.array([sum(members) / len(members) for members in shared.values()]) / units[now],
        "discount": discounts * units[then] / units[now],
        "next_rows": rows[then],
        "next_open": np.arange(MAX_CHOICES) < counts[then, None],
    }


def _rewards(pairs: list[tuple[int, int]], times_s: Floats, charges: Charges, discount: float) -> list[float]:
    """For each (UE, decision) in sorted order, minus what the UE was charged until its next decision."""
    ues, numbers = np.array(pairs).T
    # NumPy orders complex numbers by real part, then imaginary part: here by UE, then time.
    latest = (ues + 1j * times_s[numbers]).searchsorted(charges.ue + 1j * charges.time_s, side="right") - 1
    decided = (latest >= 0) & (ues[latest] == charges.ue)
    latest = latest[decided]
    costs = charges.cost[decided] * discount ** (charges.time_s[decided] - times_s[numbers[latest]])
    return (-np.bincount(latest, costs, len(pairs))).tolist()
