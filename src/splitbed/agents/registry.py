"""The names that agents go by."""

from dataclasses import dataclass
from importlib.metadata import entry_points

from splitbed.scenario.model import SLOTS, Slot

ENTRY_POINT_GROUP = "splitbed.agents"


@dataclass(frozen=True)
class Entry:
    slots: tuple[Slot, ...]
    target: str
    """`module:Class`, imported only when the agent is made."""
    summary: str
    argument: str | None = None
    """What may follow the name. None if nothing may."""

    @property
    def slot(self) -> str:
        """As `--agent` takes it."""
        return "all" if self.slots == SLOTS else " or ".join(self.slots)


def _built_in(slots: str, target: str, summary: str, argument: str | None = None) -> Entry:
    return Entry(
        tuple(slot for slot in SLOTS if slot in slots.split()), f"splitbed.agents.{target}", summary, argument
    )


BUILT_IN = {
    "local": _built_in("partition", "partition:LocalAgent", "The UE runs the whole model"),
    "edge": _built_in("partition", "partition:EdgeAgent", "The UE sends the image"),
    "random": _built_in("partition", "partition:RandomAgent", "Uniform cut, channel and power, each frame"),
    "fixed": _built_in("partition", "partition:FixedAgent", "One cut for all UEs", ":CUT[@WATTS]"),
    "greedy": _built_in("partition", "greedy:GreedyAgent", "Least predicted cost at the current rates"),
    "moci": _built_in(
        "partition",
        "moci.agent:MociAgent",
        "MAPPO with an LSTM critic and a Wasserstein term",
        "[:CHECKPOINT]",
    ),
    "mappo": _built_in("partition", "moci.agent:MappoAgent", "Multi-agent PPO", "[:CHECKPOINT]"),
    "dueling-dqn": _built_in(
        "partition", "moci.agent:DuelingDqnAgent", "Dueling deep Q-learning", "[:CHECKPOINT]"
    ),
    "none": _built_in("offload", "offload:NoOffloadAgent", "The edge node runs the remaining layers"),
    "cloud": _built_in("offload", "offload:CloudAgent", "The cloud runs the remaining layers (TCC)"),
    "poadq": _built_in("offload", "poadq.agent:PoadqAgent", "A DQN cuts and SORA places", "[:CHECKPOINT]"),
    "exhaustive": _built_in("offload", "poadq.agent:ExhaustiveAgent", "SORA at every cut; the best wins"),
    "fastest": _built_in("offload", "fastest:FastestAgent", "Least predicted time, on any node or cloud"),
    "ronn": _built_in("offload", "poadq.agent:RonnAgent", "Each task on a random node"),
    "eonn": _built_in("offload", "poadq.agent:EonnAgent", "Tasks spread evenly over the nodes"),
    "onnohc": _built_in("offload", "poadq.agent:OnnohcAgent", "Tasks spread by the nodes' speed"),
    "least-loaded": _built_in(
        "offload migration",
        "balancing:LeastLoadedAgent",
        "The node with least to do for its speed",
        "[:SETTINGS]",
    ),
    "payback": _built_in(
        "migration", "balancing:PaybackAgent", "Move only when that pays for the copy", "[:SETTINGS]"
    ),
    "never": _built_in("migration", "migration:NeverAgent", "Services stay where they start"),
    "nearest": _built_in("migration", "migration:NearestAgent", "Move to the nearest cell (Greedy-SP)"),
    "ccsms": _built_in(
        "migration", "ccsms.agent:CcsmsAgent", "Soft Q-learning with prioritised replay", "[:CHECKPOINT]"
    ),
    "dqn": _built_in("migration", "ccsms.agent:DqnAgent", "Deep Q-learning", "[:CHECKPOINT]"),
    "ddqn": _built_in(
        "migration", "ccsms.agent:DistributedDqnAgent", "Distributed deep Q-learning", "[:CHECKPOINT]"
    ),
    "joint": _built_in(
        "partition offload migration",
        "joint.agent:LearningJointAgent",
        "A queueing model with learned corrections; learns live",
        "[:CHECKPOINT]",
    ),
    "joint-frozen": _built_in(
        "partition offload migration",
        "joint.agent:FrozenJointAgent",
        "The same, without learning live",
        "[:CHECKPOINT]",
    ),
}


def installed() -> dict[str, str]:
    """The `module:Class` of each agent that another package offers. Built-in names cannot be taken."""
    points = entry_points(group=ENTRY_POINT_GROUP)
    return {point.name: point.value for point in points if point.name not in BUILT_IN}
