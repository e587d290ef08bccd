"""Chooses and names an ONNX graph's cuts: where the fewest tensors cross, at the ends of its modules."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, takewhile

from onnx import NodeProto, TensorProto

from splitbed.dnn.models.onnx_cuts.analysis import Analysis, needs
from splitbed.world.profile import INPUT_CUT, OUTPUT_CUT

# Each cut is an action for agents to choose from, and a run through the later layers when profiling.
MOST_INNER_CUTS, ENOUGH_MODULE_ENDS = 16, 3
# Codecs carry float32, which holds these exactly. A lossy one would ruin an index or a mask.
CROSSING_TYPES = {
    "tensor(float)": TensorProto.FLOAT,
    "tensor(float16)": TensorProto.FLOAT16,
    "tensor(uint8)": TensorProto.UINT8,
    "tensor(int8)": TensorProto.INT8,
}
# A module with this much of the work only wraps the others, and its name says nothing.
WRAPPER_SHARE = 0.95
POOLS = ("MaxPool", "AveragePool")

Scope = tuple[str, ...]


@dataclass(frozen=True)
class Place:
    end: int
    """How many steps run before it."""
    flops: int
    crossing: tuple[str, ...]
    values: int = 0
    module: Scope = ()
    """The outermost module that ends here, if it holds weighted layers or a pool."""
    name: str = ""


def scope_of(node: NodeProto) -> Scope:
    """The modules that a node lies in, outermost first, as torch's two exporters and tf2onnx record them."""
    noted = {each.key: each.value for each in node.metadata_props}.get("pkg.torch.onnx.name_scopes")
    if noted:
        paths = [path for path in re.findall(r"'([^']*)'", noted)[:-1] if path]
        return tuple(path.removeprefix(f"{outer}.") for outer, path in zip(["", *paths], paths, strict=False))
    parts = [part for part in node.name.split("/")[:-1] if part]
    # The children of a Sequential repeat its name: /layer1/layer1.0/conv1.
    return tuple(part.removeprefix(f"{outer}.") for outer, part in zip(["", *parts], parts, strict=False))


def places(graph: Analysis) -> Iterator[Place]:
    """After each step but the last, wherever what would cross can be sent."""
    steps, scopes = graph.steps, list(map(scope_of, graph.steps))
    costs = list(map(graph.flops, steps))
    total_flops = sum(costs)
    last_use = {name: index for index, node in enumerate(steps) for name in needs(node)}
    last_use |= {each.name: len(steps) for each in graph.model.graph.output}
    ends, worthy, held = dict[Scope, int](), set[Scope](), Counter[Scope]()
    for index, scope in enumerate(scopes):
        around = [scope[:depth] for depth in range(1, len(scope) + 1)]
        ends |= dict.fromkeys(around, index)
        held.update(dict.fromkeys(around, costs[index]))
        worthy.update(around if costs[index] or steps[index].op_type in POOLS else ())
    worthy = {scope for scope in worthy if held[scope] < WRAPPER_SHARE * total_flops}
    ending = {ends[scope]: scope for scope in sorted(worthy, key=len, reverse=True)}
    # A runtime joins a quantised layer with the conversions around it, and gives other numbers without them.
    joined = {name for node in steps if node.op_type == "DequantizeLinear" for name in node.output}
    joined |= {node.input[0] for node in steps if node.op_type == "QuantizeLinear"}
    alive, types = [each.name for each in graph.model.graph.input], graph.types
    for index, (node, flops) in enumerate(zip(steps[:-1], accumulate(costs), strict=False)):
        alive = [name for name in (*alive, *node.output) if last_use.get(name, -1) > index]
        if all(types[n] in CROSSING_TYPES and n not in graph.varying and n not in joined for n in alive):
            sizes = [math.prod(graph.shapes[name]) for name in alive]
            if 0 < flops < total_flops and all(sizes):
                yield Place(index + 1, flops, tuple(alive), sum(sizes), ending.get(index, ()))


def narrowest(graph: Analysis) -> list[Place]:
    """The best place between each two weighted layers, if no fewer tensors cross just before or after."""
    best = [
        min(gap, key=lambda at: (len(at.crossing), len(at.module) or math.inf, at.values, -at.end))
        for _, gap in groupby(places(graph), lambda at: at.flops)
    ]
    runs = [list(run) for _, run in groupby(best, lambda at: len(at.crossing))]
    widths = [math.inf, *(len(run[0].crossing) for run in runs), math.inf]
    return [at for n, run in enumerate(runs) if widths[n] > widths[n + 1] < widths[n + 2] for at in run]


def thinned(found: list[Place], total_flops: int) -> list[Place]:
    """Drops first what is nearly the same split as a neighbour that sends no more."""
    found = list(found)
    while len(found) > MOST_INNER_CUTS:
        flops = [0, *(at.flops for at in found), total_flops]
        values = [math.inf, *(at.values for at in found), math.inf]
        # Where the data first gets smaller is the best place to offload, so such a cut stays longest.
        worth = [(values[n + 1] < values[n], flops[n + 2] - flops[n]) for n in range(len(found))]
        del found[worth.index(min(worth))]
    return found


def named(found: list[Place], graph: Analysis) -> Iterator[Place]:
    """After the module that ends there. With no modules, relu@7 follows the graph's seventh Relu."""
    levels = zip(*(at.module[:-1] for at in found if at.module), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    if any(at.module[shared].isdecimal() for at in found if at.module):
        shared = max(shared - 1, 0)
    seen = Counter([INPUT_CUT, OUTPUT_CUT])
    for at in found:
        operator = graph.steps[at.end - 1].op_type
        count = sum(node.op_type == operator for node in graph.steps[: at.end])
        # `model` is what wrappers call whatever they wrap.
        path = ".".join(part for part in at.module[shared:] if part != "model")
        name = re.sub(r"[^\w.]+", "_", path, flags=re.ASCII)[-60:] or f"{operator.lower()}@{count}"
        seen[name.casefold()] += 1
        repeats = seen[name.casefold()]
        yield replace(at, name=name if repeats == 1 else f"{name}@{repeats}")


def choose_cuts(graph: Analysis) -> list[Place]:
    """All of them, from the input to the output."""
    found, total_flops = narrowest(graph), sum(map(graph.flops, graph.steps))
    if len(at_ends := [at for at in found if at.module]) >= ENOUGH_MODULE_ENDS:
        found = at_ends
    inputs, outputs = (
        tuple(each.name for each in side) for side in (graph.model.graph.input, graph.model.graph.output)
    )
    return [
        Place(0, 0, inputs, name=INPUT_CUT),
        *named(thinned(found, total_flops), graph),
        Place(len(graph.steps), total_flops, outputs, name=OUTPUT_CUT),
    ]
