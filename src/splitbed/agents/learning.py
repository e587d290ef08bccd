"""Gives an agent its outcomes, and notes what goes wrong with that."""

from typing import Any

from splitbed.agents.weights import WeightsGuard
from splitbed.control.api import Agent, Outcome
from splitbed.control.stretches import Learning
from splitbed.plugins.loading import describe_failure

# Real seconds.
LONGEST_WAIT_S = 10.0
"""Live, an outcome that has waited this long for `learn` is dropped."""
LAST_WAIT_S = 3.0
"""What `learn` gets for the last outcomes of a live run."""

_MOST_DETAIL = 500


def learns(agent: Agent[Any, Any]) -> bool:
    return hasattr(agent, "learn") and getattr(agent.learn, "__func__", None) is not Agent.learn


class Learner:
    def __init__(self, agent: Agent[Any, Any]) -> None:
        self._agent = agent
        self._guard: WeightsGuard | None = None

    def learn(self, outcome: Outcome[Any, Any]) -> Learning:
        """Counts this one outcome."""
        result = Learning(learned=1)
        try:
            self._guard = self._guard or WeightsGuard(self._agent)
            try:
                self._agent.learn(outcome)
            finally:
                if not self._guard.check():
                    trouble = "learn() left weights that are not finite, so they were rolled back"
                    result = Learning(rolled_back=1, first_trouble=trouble)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            trouble = f"learn() raised {describe_failure(error)}"[:_MOST_DETAIL]
            return Learning(raised=1, rolled_back=result.rolled_back, first_trouble=trouble)
        return result
