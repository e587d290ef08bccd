"""An agent object as the twin or an agent service holds it: with its slots, folder, metrics and learner."""

from collections.abc import Callable, Mapping
from typing import Self

from splitbed.agents.learning import Learner, learns
from splitbed.agents.loading import AnyAgent, Spec, find_agent, new_context, start_agent
from splitbed.control.api import Context
from splitbed.control.sharing import Slots, name_of, sharing
from splitbed.plugins.own_folder import OwnFolder
from splitbed.scenario.model import SLOTS, Scenario, Slot
from splitbed.world.profile import Profile


class Hosted:
    """Args: spec: What it was made from. None for a caller's own object, which cannot be made again."""

    def __init__(self, agent: AnyAgent, context: Context, slots: Slots, spec: Spec | None) -> None:
        self.agent, self.context, self.slots, self.spec = agent, context, slots, spec
        self.name = name_of(slots)
        self.learner = Learner(agent) if learns(agent) else None
        self._told: set[str] = set()

    @classmethod
    def make(
        cls,
        slots: Slots,
        spec: Spec,
        scenario: Scenario,
        profile: Profile,
        folder: OwnFolder | None = None,
        now_s: Callable[[], float] = float,
    ) -> Self:
        agent_class, argument = find_agent(spec, *slots)
        context = new_context(slots[0], scenario, profile, argument, folder)
        context.metrics.follow(now_s)
        return cls(start_agent(agent_class, context, slots[0], spec), context, slots, spec)

    def take_refusals(self) -> list[str]:
        """What has been dropped of its files and metrics, once for each reason."""
        refused = self.context.metrics.refused | self.context.own_folder.refused
        news = [text for rule, text in refused.items() if rule not in self._told]
        self._told.update(refused)
        return news


def host_agents(
    scenario: Scenario, profile: Profile, given: Mapping[Slot, AnyAgent | type[AnyAgent]]
) -> dict[Slot, Hosted]:
    """The scenario's, but for those that are given. Slots with the same choice share one object."""
    choices = {slot: given.get(slot) or getattr(scenario.agents, slot) for slot in SLOTS}
    hosted: dict[Slot, Hosted] = {}
    for slots, choice in sharing(choices).items():
        if isinstance(choice, str | type):
            made = Hosted.make(slots, choice, scenario, profile)
        else:
            context = getattr(choice, "context", None) or new_context(slots[0], scenario, profile)
            made = Hosted(choice, context, slots, None)
        hosted |= dict.fromkeys(slots, made)
    return hosted
