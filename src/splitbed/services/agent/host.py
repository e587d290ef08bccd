"""Runs one slot's agent in a process of its own, where it can hang or crash without harming the run."""

import asyncio
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any, cast

from splitbed.agents.loading import AnyAgent, make_agent
from splitbed.control.fallback import Failure, consult
from splitbed.errors import InputError
from splitbed.plugins.loading import describe_failure
from splitbed.scenario.model import Slot
from splitbed.services.agent.slots import agent_key, observation_from, plans_of
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import (
    CONTROLLER,
    AgentChoice,
    Answer,
    Ask,
    Message,
    OffloadAnswer,
    Swap,
)

_HUNG_AFTER_TIMEOUTS = 20


class AgentHost(Unit):
    role = "agent"

    async def load(self) -> None:
        self._slot = cast(Slot, self.settings.unit.removeprefix("agent-"))
        self._timeout_s = self.scenario.agents.timeout_ms / 1e3
        self._thread = self.system.thread(gives_way=False)
        swapped_in = await self.store.load(agent_key(self._slot), AgentChoice)
        self._agent = self._make(swapped_in or AgentChoice(getattr(self.scenario.agents, self._slot)))

    def on_message(self, message: Message) -> None:
        if isinstance(message, Ask):
            self._answer(message)
        elif isinstance(message, Swap):
            self.spawn(self._swap(message))

    def _answer(self, ask: Ask) -> None:
        asked_s, observation = self.clock.real_s(), observation_from(self._slot, ask.fields)
        # A built-in agent never hangs, and a task waits for this slot's.
        if self._slot == "offload" and type(self._agent).__module__.startswith("splitbed.agents."):
            self._send(ask, asked_s, self._decide(self._agent, observation, asked_s))
            return
        deciding = self._thread.run(self._decide, self._agent, observation, asked_s)
        watchdog = asyncio.get_running_loop().call_later(_HUNG_AFTER_TIMEOUTS * self._timeout_s, _restart)

        def send(_: object) -> None:
            self._send(ask, asked_s, deciding.result())
            watchdog.cancel()

        deciding.add_done_callback(send)

    def _send(self, ask: Ask, asked_s: float, outcome: Any) -> None:
        took_s = self.clock.real_s() - asked_s
        if isinstance(outcome, Failure):
            self.bus.send(CONTROLLER, Answer(ask.question, failure=outcome))
        elif outcome is not None:
            if request := ask.request if took_s < self._timeout_s else None:
                plans = plans_of(outcome, ask.fields["reach"]["nodes"])
                self.bus.send(request[0], OffloadAnswer(request[1], plans, took_s))
            self.bus.send(CONTROLLER, Answer(ask.question, vars(outcome), told_worker=request is not None))

    def _decide(self, agent: AnyAgent, observation: Any, asked_s: float) -> Any:
        """None for a question that has waited too long to be worth an answer."""
        if self.clock.real_s() - asked_s > self._timeout_s:
            return None
        return consult(agent.decide, observation, self.scenario, self.profile, describe_failure)

    async def _swap(self, swap: Swap) -> None:
        """The old agent goes on deciding while the new one loads, and stays if that fails."""
        thread = self.system.thread(gives_way=False)
        try:
            agent = await thread.run(self._make, swap.choice)
        except InputError as error:
            thread.close()
            self.bus.send(CONTROLLER, Answer(swap.question, problems=error.problems))
            return
        await self.store.save(agent_key(self._slot), swap.choice)
        self._thread.close()
        self._agent, self._thread = agent, thread
        self.bus.send(CONTROLLER, Answer(swap.question))

    def _make(self, choice: AgentChoice) -> AnyAgent:
        parts = choice.spec.split(":")
        try:
            root = Path(tempfile.mkdtemp(prefix="agent-") if choice.files else "")
            for path, content in choice.files.items():
                copy = root / os.path.normpath(f"/{path}").lstrip("/")
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
                parts = [str(copy) if part == path else part for part in parts]
            return make_agent(self._slot, ":".join(parts), self.scenario, self.profile)
        except (OSError, ValueError) as error:
            raise InputError(
                f"the agent's files cannot be used; each needs a file's name ({error})"
            ) from error


def _restart() -> None:
    """A thread cannot be stopped, and a hung one may be spinning. Starting afresh frees the core."""
    logging.getLogger(__name__).error("the agent hangs, so its service restarts")
    os.execv(sys.executable, sys.orig_argv)
