"""Finds a model's cuts with torch.fx, and splits it into the segments between them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from timm.layers import get_notrace_functions, get_notrace_modules  # type: ignore[attr-defined]
from torch import fx, nn
from torch.utils.flop_counter import FlopCounterMode

from splitbed.dnn.files import first_line
from splitbed.dnn.models.card import CutPoint, Shape
from splitbed.errors import InputError
from splitbed.world.profile import INPUT_CUT, OUTPUT_CUT

CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
POOLS = (nn.MaxPool2d, nn.AvgPool2d)
WEIGHTED = (nn.Conv1d, nn.Conv2d, nn.Linear)
# A model with fewer block boundaries than this is also cut after its activations and single layers.
ENOUGH_CUTS = 2


@dataclass(frozen=True)
class Call:
    path: str
    end: int
    """How many nodes the graph had when the module returned."""


class CallTracer(fx.Tracer):
    """Records where each module's call ends, and which module was running if tracing fails."""

    def __init__(self) -> None:
        super().__init__(autowrap_functions=tuple(get_notrace_functions()))
        self.calls: list[Call] = []
        self.running: list[str] = []

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        opaque = isinstance(m, tuple(get_notrace_modules())) or getattr(m, "indivisible", False)
        return opaque or super().is_leaf_module(m, module_qualified_name)

    def call_module(self, m: nn.Module, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self.running.append(self.path_of_module(m))
        result = super().call_module(m, forward, args, kwargs)
        self.calls.append(Call(self.running.pop(), len(self.graph.nodes)))
        return result


class ImageOnly(nn.Module):
    """Calls a model with the image alone, so that its optional arguments keep their defaults."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.model(image)


def trace(model: nn.Module) -> tuple[fx.GraphModule, list[Call]]:
    tracer, root = CallTracer(), ImageOnly(model)
    try:
        graph = tracer.trace(root)
    except Exception as error:
        raise InputError(untraceable(root, tracer.running[-1], error)) from error
    for node in graph.nodes:
        # A view needs one memory layout, and training uses a quicker one.
        if (node.op, node.target) == ("call_method", "view"):
            node.target = "reshape"
    calls = [Call(call.path.removeprefix("model."), call.end) for call in tracer.calls[:-1]]
    return fx.GraphModule(root, graph), calls


def untraceable(root: nn.Module, path: str, error: Exception) -> str:
    kind, name = type(root.get_submodule(path)).__name__, path.removeprefix("model.")
    cause = f"({first_line(error)})"
    if path == "model":
        return (
            f"workload.model: torch.fx cannot trace {kind}.forward {cause}. Move the code that branches "
            "or loops on a tensor into a submodule, and give that submodule `indivisible = True`."
        )
    return (
        f"workload.model: torch.fx cannot trace the module `{name}`, a {kind} {cause}. Give it the "
        "attribute `indivisible = True`, so that it runs whole, or remove what branches or loops on a tensor."
    )


def has_weights(module: nn.Module) -> bool:
    return any(isinstance(part, WEIGHTED) for part in module.modules())


def is_block(module: nn.Module) -> bool:
    return type(module) not in CONTAINERS and any(map(has_weights, module.children()))


def is_stage(module: nn.Module) -> bool:
    """Whether it is a row of blocks to cut between, as against one block to keep whole."""
    if type(module) in CONTAINERS:
        return True
    rows = [part for part in module.modules() if type(part) in CONTAINERS]
    repeats = [Counter(type(child) for child in row.children() if is_residual(child)) for row in rows]
    pools = sum(isinstance(part, POOLS) for part in module.modules())
    return pools > 2 or any(count > 1 for counts in repeats for count in counts.values())


def is_residual(module: nn.Module) -> bool:
    """A block of several layers, unlike a lone convolution wrapped with its norm and activation."""
    return is_block(module) and sum(isinstance(part, WEIGHTED) for part in module.modules()) > 1


def boundaries(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The path of each block, pool and stage, with the name of the cut that follows it."""
    children = list(module.named_children())
    for name, child in children:
        path = prefix + name
        ends_stage = prefix and isinstance(module, nn.Sequential) and name == children[-1][0]
        if is_stage(child):
            yield from boundaries(child, f"{path}.")
            if has_weights(child):
                yield path, path
        elif is_block(child) or isinstance(child, POOLS):
            yield path, prefix[:-1] if ends_stage else path


def fine_boundaries(model: nn.Module) -> Iterator[tuple[str, str]]:
    leaves = {path: part for path, part in model.named_modules() if not list(part.children())}
    activations = [path for path, part in leaves.items() if type(part).__module__.endswith(".activation")]
    for path in activations or [path for path, part in leaves.items() if has_weights(part)]:
        yield path, path


class Examples(fx.Interpreter):
    """Runs a graph once, noting each value's shape and the FLOPs spent so far."""

    def __init__(self, traced: fx.GraphModule, shape: Shape) -> None:
        super().__init__(traced)
        self.shapes: dict[fx.Node, Shape] = {}
        self.flops: list[float] = []
        attention = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
        self.counter = FlopCounterMode(display=False)
        # The fused attention kernel for CPUs hides its products from the counter.
        with torch.no_grad(), attention, self.counter:
            self.run(torch.zeros(shape))

    def run_node(self, n: fx.Node) -> Any:
        value = super().run_node(n)
        if isinstance(value, torch.Tensor) and value.dtype == torch.float32 and value.shape[:1] == (1,):
            self.shapes[n] = tuple(value.shape)
        self.flops.append(self.counter.get_total_flops())
        return value


def crossing(nodes: list[fx.Node], end: int) -> list[fx.Node]:
    """The values made before `end` and used after it. Weights do not cross: every node has them."""
    later = set(nodes[end:])
    return [node for node in nodes[:end] if node.op != "get_attr" and not later.isdisjoint(node.users)]


def name_cuts(calls: list[Call], names: dict[str, str], usable: Callable[[int], bool]) -> dict[int, str]:
    """Inner modules return first, so of several that end together the innermost names the cut."""
    cuts: dict[int, str] = {}
    seen: Counter[str] = Counter()
    for call in calls:
        seen[call.path] += 1
        if call.path in names and call.end not in cuts and usable(call.end):
            name = names[call.path]
            clashes = seen[call.path] > 1 or name in (INPUT_CUT, OUTPUT_CUT)
            cuts[call.end] = f"{name}@{seen[call.path]}" if clashes else name
    return cuts


def segment(traced: fx.GraphModule, nodes: list[fx.Node], start: int, stop: int) -> fx.GraphModule:
    graph = fx.Graph()
    copies = {node: graph.placeholder(node.name) for node in crossing(nodes, start)}

    def copy_of(node: fx.Node) -> fx.Node:
        if node not in copies:
            copies[node] = graph.node_copy(node, copy_of)
        return copies[node]

    for node in nodes[start:stop]:
        copy_of(node)
    graph.output(tuple(copies[node] for node in crossing(nodes, stop)))
    return fx.GraphModule(traced, graph)


def split(
    model: nn.Module, shape: Shape, only: Collection[str] = ()
) -> tuple[list[CutPoint], list[fx.GraphModule]]:
    """The cuts, and the segment after each but the last. Segments take and give tuples of tensors."""
    traced, calls = trace(model)
    nodes = list(traced.graph.nodes)
    last = len(nodes) - 1
    examples = Examples(traced, shape)

    def usable(end: int) -> bool:
        inside = 0 < examples.flops[end - 1] < examples.flops[-1]
        return inside and all(node in examples.shapes for node in crossing(nodes, end))

    names = dict(boundaries(model))
    if len(name_cuts(calls, names, usable)) < ENOUGH_CUTS:
        names |= fine_boundaries(model)
    inner = {end: name for end, name in name_cuts(calls, names, usable).items() if not only or name in only}
    ends = {1: INPUT_CUT, **inner, last: OUTPUT_CUT}
    cuts = [
        CutPoint(
            name=name,
            flops=examples.flops[end - 1],
            shapes=tuple(examples.shapes[node] for node in crossing(nodes, end)),
        )
        for end, name in ends.items()
    ]
    return cuts, [segment(traced, nodes, start, stop) for start, stop in pairwise(ends)]
