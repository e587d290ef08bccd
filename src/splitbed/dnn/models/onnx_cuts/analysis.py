"""Finds out which values of an ONNX graph depend on the input, and their types and shapes.

ONNX's own shape inference gives up at the computed shapes that exporters write, so the graph is run.
"""

import graphlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import NodeProto, helper, numpy_helper

from splitbed.dnn.models.card import Shape
from splitbed.dnn.models.graphs import Tensors
from splitbed.dnn.models.hardware import session_options

OWN_PREFIX = "splitbed:"
SIZED_BY_CONTENT = {"NonZero", "NonMaxSuppression", "Unique", "Compress", "Loop"}
# The inputs whose values set the shape of an operator's output.
SIZING_INPUTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("Reshape", "Expand", "Tile", "TopK", "Pad", "Split", "OneHot", "Upsample"), (1,)),
    **dict.fromkeys(("ConstantOfShape", "If"), (0,)),
    "Slice": (1, 2, 3, 4),
    "Range": (0, 1, 2),
    "Resize": (1, 2, 3),
}
# Where each finds its weights.
CONVOLUTIONS = {"Conv": 1, "FusedConv": 1, "ConvInteger": 1, "QLinearConv": 3}
PRODUCTS = {"MatMul", "FusedMatMul", "MatMulInteger", "QLinearMatMul", "MatMulNBits", "DynamicQuantizeMatMul"}


@dataclass(frozen=True)
class Analysis:
    model: onnx.ModelProto
    steps: list[NodeProto]
    """The nodes that depend on the input's values, in order. Every node can work out the others itself."""
    constants: list[NodeProto]
    types: dict[str, str]
    """As ONNX Runtime names them, such as tensor(float)."""
    shapes: dict[str, Shape]
    varying: set[str]
    """Values whose shape depends on the input's content."""

    def flops(self, node: NodeProto) -> int:
        """Of convolutions and matrix products only, as torch counts them."""
        given = [self.shapes.get(name, ()) for name in node.input]
        made = math.prod(self.shapes.get(node.output[0], ()))
        if node.op_type in CONVOLUTIONS:
            return 2 * made * math.prod(given[CONVOLUTIONS[node.op_type]][1:])
        if node.op_type == "ConvTranspose":
            return 2 * math.prod(given[0]) * math.prod(given[1][1:])
        if node.op_type in PRODUCTS:
            return 2 * made * given[0][-1]
        if node.op_type in ("Gemm", "FusedGemm", "QGemm"):
            return 2 * math.prod(given[0]) * self.shapes[node.output[0]][-1]
        if node.op_type in ("LSTM", "GRU", "RNN"):
            return 2 * math.prod(given[0][:2]) * (math.prod(given[1]) + math.prod(given[2]))
        return 0


def subgraphs(node: NodeProto) -> list[onnx.GraphProto]:
    return [each.g for each in node.attribute if each.HasField("g")]


def needs(node: NodeProto) -> Iterator[str]:
    """Its inputs, and the outer values that its branches or its loop's body use."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in needs(inner)] + [each.name for each in graph.output]
        yield from (name for name in used if name not in own)


def needed_for(names: Sequence[str], nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Those of the sorted nodes that lead to these values."""
    wanted, found = set(names), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            found.append(node)
            wanted.update(needs(node))
    return found[::-1]


def in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """The file's order follows the model's source, so it is kept unless a tool has left it unsorted."""
    maker = {name: index for index, node in enumerate(nodes) for name in node.output}
    before = {i: [maker[name] for name in needs(node) if name in maker] for i, node in enumerate(nodes)}
    if all(earlier < index for index, makers in before.items() for earlier in makers):
        return list(nodes)
    return [nodes[index] for index in graphlib.TopologicalSorter(before).static_order()]


def sub_model(
    model: onnx.ModelProto, nodes: Sequence[NodeProto], inputs: Sequence[Any], outputs: Sequence[str]
) -> bytes:
    """These nodes, with the weights that they use."""
    used = {*outputs, *(name for node in nodes for name in needs(node))}
    weights = [each for each in model.graph.initializer if each.name in used]
    graph = helper.make_graph(
        nodes, "segment", inputs, [onnx.ValueInfoProto(name=n) for n in outputs], weights
    )
    # Before version 4, weights had to be listed as inputs too.
    version = max(model.ir_version, 4)
    return helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=version, functions=model.functions
    ).SerializeToString()


def unoptimised(source: bytes) -> Any:
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def observe(
    model: onnx.ModelProto, nodes: list[NodeProto], example: Tensors
) -> tuple[dict[str, str], dict[str, Shape]]:
    """The type of every value, and the shape of every tensor."""
    inputs = list(model.graph.input)
    names = [name for node in nodes for name in node.output if name]
    session = unoptimised(sub_model(model, nodes, inputs, names))
    types = {each.name: each.type for each in (*session.get_inputs(), *session.get_outputs())}
    del session  # It holds a copy of the weights.
    tensors = [name for name in names if types[name].startswith("tensor")]
    asked = [f"{OWN_PREFIX}shape:{name}" for name in tensors]
    # Each right after its value is made, so that the value can be freed.
    probes = {
        name: helper.make_node("Shape", [name], [out]) for name, out in zip(tensors, asked, strict=True)
    }
    probed = [each for node in nodes for each in (node, *(probes[n] for n in node.output if n in probes))]
    feed = {each.name: tensor for each, tensor in zip(inputs, example, strict=True)}
    found = unoptimised(sub_model(model, probed, inputs, asked)).run(None, feed)
    shapes = {name: tuple(shape.tolist()) for name, shape in zip(tensors, found, strict=True)}
    shapes |= {each.name: tuple(each.dims) for each in model.graph.initializer}
    return types, shapes | {name: tensor.shape for name, tensor in feed.items()}


def sized_by_content(node: NodeProto) -> bool:
    inner = (each for graph in subgraphs(node) for each in graph.node)
    return node.op_type in SIZED_BY_CONTENT or any(map(sized_by_content, inner))


def as_constant(node: NodeProto, shape: Shape) -> NodeProto:
    """A Shape or Size node, for a tensor whose shape never changes."""
    span = {each.name: each.i for each in node.attribute}
    value = math.prod(shape) if node.op_type == "Size" else shape[span.get("start") : span.get("end")]
    return helper.make_node("Constant", [], node.output, value=numpy_helper.from_array(np.array(value, "i8")))


def analyse(model: onnx.ModelProto, example: Tensors) -> Analysis:
    outputs = [each.name for each in model.graph.output]
    nodes = needed_for(outputs, in_order(model.graph.node))
    types, shapes = observe(model, nodes, example)
    live, varying = {each.name for each in model.graph.input}, set[str]()
    for index, node in enumerate(nodes):
        if node.op_type in ("Shape", "Size") and node.input[0] not in varying:
            nodes[index] = as_constant(node, shapes[node.input[0]])
        elif not live.isdisjoint(needs(node)):
            sizing = [name for at, name in enumerate(node.input) if at in SIZING_INPUTS.get(node.op_type, ())]
            if sized_by_content(node) or not live.isdisjoint(sizing) or not varying.isdisjoint(needs(node)):
                varying.update(filter(None, node.output))
            live.update(filter(None, node.output))
    nodes = needed_for(outputs, nodes)
    steps = [node for node in nodes if not live.isdisjoint(node.output)]
    constants = [node for node in nodes if live.isdisjoint(node.output)]
    return Analysis(model, steps, constants, types, shapes, varying)
