"""Runs one slot's agent in a process of its own, where it can hang or crash without harming the run."""

import asyncio
import logging
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import cast

from splitbed.agents.loading import AnyAgent, describe_failure, make_agent
from splitbed.control.checks import BadDecision, checked
from splitbed.errors import InputError
from splitbed.scenario.model import Slot
from splitbed.services.agent.slots import agent_key, observation_from
from splitbed.services.base.threads import SideThread
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import CONTROLLER, AgentChoice, Answer, Ask, Message, Swap

_HUNG_AFTER_TIMEOUTS = 20


class AgentHost(Unit):
    role = "agent"

    async def start(self) -> None:
        self._slot = cast(Slot, self.settings.unit.removeprefix("agent-"))
        self._timeout_s = self.scenario.agents.timeout_ms / 1e3
        self._thread = SideThread(gives_way=False)
        swapped_in = await self.store.load(agent_key(self._slot), AgentChoice)
        self._agent = self._make(swapped_in or AgentChoice(getattr(self.scenario.agents, self._slot)))

    def on_message(self, message: Message) -> None:
        if isinstance(message, Ask):
            self.spawn(self._answer(message))
        elif isinstance(message, Swap):
            self.spawn(self._swap(message))

    async def _answer(self, ask: Ask) -> None:
        deciding = self._thread.run(self._decide, self._agent, ask, time.monotonic())
        try:
            async with asyncio.timeout(_HUNG_AFTER_TIMEOUTS * self._timeout_s):
                answer = await deciding
        except TimeoutError:
            # A thread cannot be stopped, and a hung one may be spinning. Starting afresh frees the core.
            logging.getLogger(__name__).error("the agent hangs, so its service restarts")
            os.execv(sys.executable, sys.orig_argv)
        if answer is not None:
            self.bus.send(CONTROLLER, answer)

    def _decide(self, agent: AnyAgent, ask: Ask, asked_s: float) -> Answer | None:
        if time.monotonic() - asked_s > self._timeout_s:
            return None
        observation = observation_from(self._slot, ask.fields)
        try:
            decision = agent.decide(observation)
            # Checked here too, because nonsense might not survive the trip to the controller.
            fields = vars(checked(observation, decision, self.scenario, self.profile))
        except BadDecision as error:
            return Answer(ask.question, failure="invalid", problems=[str(error)])
        except BaseException as error:
            return Answer(ask.question, failure="raised", problems=[describe_failure(error)])
        return Answer(ask.question, fields)

    async def _swap(self, swap: Swap) -> None:
        """The old agent goes on deciding while the new one loads, and stays if that fails."""
        try:
            agent = await asyncio.to_thread(self._make, swap.choice)
        except InputError as error:
            self.bus.send(CONTROLLER, Answer(swap.question, failure="invalid", problems=error.problems))
            return
        await self.store.save(agent_key(self._slot), swap.choice)
        self._thread.close()
        self._agent, self._thread = agent, SideThread(gives_way=False)
        self.bus.send(CONTROLLER, Answer(swap.question))

    def _make(self, choice: AgentChoice) -> AnyAgent:
        parts = choice.spec.split(":")
        folders = {Path(path).parent: Path(tempfile.mkdtemp(prefix="agent-")) for path in choice.files}
        for path, content in choice.files.items():
            copy = folders[Path(path).parent] / Path(path).name
            copy.write_bytes(content)
            parts = [str(copy) if part == path else part for part in parts]
        return make_agent(self._slot, ":".join(parts), self.scenario, self.profile)
