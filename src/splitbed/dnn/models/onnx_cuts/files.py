"""Reads a user's .onnx file: what it says of itself, and how to feed it."""

import ast
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, inliner, numpy_helper

from splitbed.dnn.datasets.inputs import Arrays
from splitbed.dnn.files import first_line, stamp
from splitbed.dnn.images import Preprocess
from splitbed.dnn.kinds.api import Outputs, read_json
from splitbed.dnn.models.card import Recipe
from splitbed.dnn.models.description import (
    CONFIG_FILE,
    PROCESSOR_FILE,
    Description,
    from_processor,
    label_list,
    preprocess_of,
    with_outputs,
)
from splitbed.dnn.models.graphs import OnnxGraph
from splitbed.dnn.models.onnx_cuts.analysis import OWN_PREFIX, in_order, sub_model
from splitbed.dnn.models.onnx_cuts.splitting import example_tensors, write_graph_folder
from splitbed.errors import InputError

MAX_MODEL_BYTES = 2_000_000_000
METADATA_KEYS = {
    "mean": "mean",
    "image_mean": "mean",
    "std": "std",
    "image_std": "std",
    "crop_pct": "crop_pct",
}
METADATA_KEYS |= dict.fromkeys(("classes", "names", "labels", "id2label"), "classes")
METADATA_KEYS |= dict.fromkeys(("input_size", "imgsz"), "size")
# Inputs beside the image that follow from its size: those of DETR and of RT-DETR.
MASK_INPUT, SIZE_INPUT = "pixel_mask", "orig_target_sizes"


def read_model(path: Path, with_weights: bool = True) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=with_weights)
    except Exception as error:  # protobuf's errors derive from Exception directly.
        raise InputError(
            f"workload.model: {path} is no readable ONNX model ({first_line(error)}). Export or copy it "
            "again; in a git clone, `git lfs pull` fetches it."
        ) from error
    if not model.graph.output:
        raise InputError(f"workload.model: {path} holds no ONNX graph. Export or copy it again.")
    return model


def model_files(path: Path) -> list[Path]:
    """The model, the files that hold its weights, and the configuration that was exported with it."""
    files = [path, *weight_files(path, stamp(path))]
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(
            f"workload.model: {path} keeps weights in {missing[0]}, which is missing. Copy it too."
        )
    if sum(file.stat().st_size for file in files) > MAX_MODEL_BYTES:
        raise InputError(f"workload.model: {path} is over the limit of {MAX_MODEL_BYTES // 10**9} GB.")
    return [*files, *config_files(path).values()]


@functools.cache
def weight_files(path: Path, _stamp: object) -> list[Path]:
    weights = read_model(path, with_weights=False).graph.initializer
    names = {entry.value for each in weights for entry in each.external_data if entry.key == "location"}
    return [path.parent / name for name in sorted(names)]


def config_files(path: Path) -> dict[str, Path]:
    """Optimum writes them beside the model, and the hub keeps the model one folder down."""
    folder = path.parent
    if folder.name == "onnx" and not (folder / PROCESSOR_FILE).is_file():
        folder = folder.parent
    found = {name: folder / name for name in (PROCESSOR_FILE, CONFIG_FILE) if (folder / name).is_file()}
    return found if PROCESSOR_FILE in found else {}


def own_description(model: onnx.ModelProto, path: Path) -> Description:
    configs = {name: read_json(file) for name, file in config_files(path).items()}
    found = from_processor(configs[PROCESSOR_FILE]) if configs else {}
    if labels := configs.get(CONFIG_FILE, {}).get("id2label"):
        found["classes"] = label_list(labels)
    metadata = {each.key.lower(): each.value for each in model.metadata_props}
    if "ultralytics" in metadata.get("author", "").lower():
        found |= {"mean": 0.0, "std": 1.0}
    for key in filter(METADATA_KEYS.__contains__, metadata):
        try:
            value = ast.literal_eval(metadata[key])
        except (ValueError, SyntaxError):
            value = [part.strip() for part in metadata[key].strip().replace("\n", ",").split(",")]
        found[METADATA_KEYS[key]] = label_list(value) if isinstance(value, dict) else value
    return found


def fixed_sizes(value: onnx.ValueInfoProto) -> list[int | None]:
    return [dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim]


def dtype_of(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


def shown(inputs: Sequence[onnx.ValueInfoProto]) -> str:
    return ", ".join(
        f"{each.name} {dtype_of(each)}{fixed_sizes(each)}".replace("None", "any") for each in inputs
    )


@dataclass
class Adapter:
    """Nodes put before a graph, so that it takes an image as splitbed prepares one."""

    value: str = f"{OWN_PREFIX}image"
    nodes: list[onnx.NodeProto] = field(default_factory=list)

    def constant(self, array: Any, name: str = "") -> str:
        name = name or f"{OWN_PREFIX}constant:{len(self.nodes)}"
        self.nodes.append(helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array)))
        return name

    def then(self, operator: str, *arrays: Any, name: str = "", **attributes: Any) -> None:
        inputs = [self.value, *map(self.constant, arrays)]
        self.value = name or f"{OWN_PREFIX}step:{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [self.value], **attributes))


def channels_last(image: onnx.ValueInfoProto, layout: str | None, path: Path) -> bool:
    sizes = fixed_sizes(image)
    first, last = sizes[-3] in (1, 3), sizes[-1] in (1, 3)
    if layout is None and first == last:
        raise InputError(
            f"workload.layout: {path} takes {shown([image])}, which does not show where the channels are. "
            "Set this key to nchw or nhwc."
        )
    return layout == "nhwc" if layout else last


def image_preprocess(image: onnx.ValueInfoProto, last: bool, known: Description, path: Path) -> Preprocess:
    sizes = fixed_sizes(image)[-3:]
    channels, *size = [sizes[2], *sizes[:2]] if last else sizes
    if None not in size:
        known = known | {"size": size}
    if dtype_of(image) == np.uint8:
        known = {"mean": 0.0, "std": 1 / 255} | known
    problems = []
    if "size" not in known:
        problems.append(
            f"workload.input_size: {path} takes {shown([image])}. Give the [height, width] to use."
        )
    if not {"mean", "std"} <= known.keys():
        problems.append(
            f"workload.mean: {path} does not say how its pixels are scaled. Give `mean` and `std` for pixels "
            "from 0 to 1: [0.485, 0.456, 0.406] and [0.229, 0.224, 0.225] for ImageNet's; 0 and 1 to leave "
            "them so; 0.5 and 0.5 for -1 to 1; or 0 and 0.00392 for 0 to 255."
        )
    if problems:
        raise InputError(*problems)
    return preprocess_of({"crop_pct": None} | known | {"input_size": (channels or 3, 1, 1)}, str(path))


def feed_images(model: onnx.ModelProto, path: Path, stated: Description, known: Description) -> Preprocess:
    """Changes the graph to take one normalised image, as (1, channels, height, width) in float32."""
    inputs = {each.name: each for each in model.graph.input}
    image, *others = [each for name, each in inputs.items() if name not in (MASK_INPUT, SIZE_INPUT)]
    sizes = fixed_sizes(image)
    if others or len(sizes) not in (3, 4):
        raise InputError(
            f"workload.model: {path} takes {shown(model.graph.input)}, which is not one image. Give a `kind` "
            "whose load() returns these arrays: `splitbed workload new` writes one."
        )
    if sizes[:-3] not in ([], [1], [None]):
        raise InputError(
            f"workload.model: {path} takes batches of {sizes[0]}. Export it for 1, or for any size."
        )
    last = channels_last(image, stated.get("layout"), path)
    preprocess, adapter = image_preprocess(image, last, known | stated, path), Adapter()
    height, width = preprocess.height, preprocess.width
    if tuple(stated.get("size", (height, width))) != (height, width):
        raise InputError(f"workload.input_size: {path} takes only [{height}, {width}]. Remove this key.")
    if (known | stated).get("bgr"):
        adapter.then("Gather", np.arange(preprocess.shape[1])[::-1].copy(), axis=1)
    if last:
        adapter.then("Transpose", perm=[0, 2, 3, 1])
    if len(sizes) == 3:
        adapter.then("Reshape", np.array([height, width, -1] if last else [-1, height, width]))
    if dtype_of(image).kind != "f":
        adapter.then("Add", np.array(0.5, np.float32))  # A cast rounds down.
    adapter.then("Cast", name=image.name, to=image.type.tensor_type.elem_type)
    if mask := inputs.get(MASK_INPUT):
        shape = [size or own for size, own in zip(fixed_sizes(mask), (1, height, width), strict=True)]
        adapter.constant(np.ones(shape, dtype_of(mask)), MASK_INPUT)
    if size := inputs.get(SIZE_INPUT):
        adapter.constant(np.array([[width, height]], dtype_of(size)), SIZE_INPUT)
    for node in reversed(adapter.nodes):
        model.graph.node.insert(0, node)
    set_inputs(model, [helper.make_tensor_value_info(Adapter.value, TensorProto.FLOAT, preprocess.shape)])
    return preprocess


def feed_arrays(model: onnx.ModelProto, path: Path, example: Arrays) -> None:
    """Fixes the graph's inputs to the example's shapes and order."""
    inputs = {each.name: each for each in model.graph.input}
    names = list(inputs if all(map(str.isdecimal, example)) else example)

    def fits(name: str, array: Any) -> bool:
        sizes = fixed_sizes(inputs[name]) or [None] * array.ndim
        same_sizes = all(size in (None, own) for size, own in zip(sizes, array.shape, strict=False))
        return same_sizes and len(sizes) == array.ndim and dtype_of(inputs[name]) == array.dtype

    if (
        set(names) != set(inputs)
        or len(example) != len(inputs)
        or not all(map(fits, names, example.values()))
    ):
        given = ", ".join(f"{name} {each.dtype}{list(each.shape)}" for name, each in example.items())
        raise InputError(f"workload.kind: load() gives {given}, but {path} takes {shown(model.graph.input)}.")
    fixed = [
        helper.make_tensor_value_info(name, inputs[name].type.tensor_type.elem_type, array.shape)
        for name, array in zip(names, example.values(), strict=True)
    ]
    set_inputs(model, fixed)


def set_inputs(model: onnx.ModelProto, inputs: Sequence[onnx.ValueInfoProto]) -> None:
    del model.graph.input[:]
    model.graph.input.extend(inputs)


def write_onnx_folder(folder: Path, path: Path, stated: Description, arrays: list[Arrays]) -> None:
    model = read_model(path)
    try:
        model = inliner.inline_local_functions(model) if model.functions else model
        weights = {each.name for each in model.graph.initializer}
        set_inputs(model, [each for each in model.graph.input if each.name not in weights])
        known, preprocess = own_description(model, path), Preprocess()
        if arrays:
            feed_arrays(model, path, arrays[0])
        else:
            preprocess = feed_images(model, path, stated, known)
        names = [each.name for each in model.graph.output]
        recipe = Recipe(
            name=path.name,
            architecture="onnx",
            preprocess=preprocess,
            classes=(),
            trained=True,
            inputs=tuple(arrays[0]) if arrays else (),
        )
        whole = OnnxGraph(sub_model(model, in_order(model.graph.node), model.graph.input, names))
        examples = example_tensors(recipe, arrays)
        outputs = Outputs(zip(names, whole(examples[0]), strict=True))
        if others := [name for name, value in outputs.items() if not isinstance(value, np.ndarray)]:
            raise InputError(
                f"workload.model: {path}: the output {others[0]} is no tensor. Export it as one."
            )
        recipe = with_outputs(recipe, outputs, known | stated, stated)
        write_graph_folder(folder, model, recipe, examples, whole)
    except (InputError, OSError):
        raise
    except Exception as error:  # ONNX Runtime's errors derive from Exception directly.
        raise InputError(
            f"workload.model: ONNX Runtime cannot run {path} ({first_line(error)}). Check `input_size`, "
            "or export it with standard operators of opset 7 or later."
        ) from error
