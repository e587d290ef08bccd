"""The Q networks in numpy. Each scores a decision's rows, and the best is taken."""

from collections.abc import Callable

from splitbed.agents.ccsms.path_features import ADVANTAGE, PATH_FEATURES
from splitbed.agents.checkpoint import Tensors
from splitbed.agents.network import Mlp, Singles

PREFIX = "q."

Scores = Callable[[Singles], Singles]


def paper_scores(tensors: Tensors, features: int) -> Scores:
    network = Mlp(tensors, PREFIX, features, 1)
    return lambda rows: network(rows)[:, 0]


def path_scores(tensors: Tensors) -> Scores:
    """Q less the value of staying: the forecast's advantage, and a learned correction for each move."""
    correction = Mlp(tensors, f"{PREFIX}correction.", PATH_FEATURES, 1)

    def scores(rows: Singles) -> Singles:
        advantage = rows[:, ADVANTAGE] + correction(rows)[:, 0]
        advantage[0] = 0
        return advantage

    return scores
