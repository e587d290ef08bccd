"""Turns a torch module that gives any tensors into an ONNX graph, and so into a model folder."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from splitbed.dnn.datasets.inputs import Arrays
from splitbed.dnn.files import first_line
from splitbed.dnn.kinds.api import Outputs
from splitbed.dnn.models.card import LONE_OUTPUT, TORCH_ONLY, Recipe
from splitbed.dnn.models.description import Description, with_outputs
from splitbed.dnn.models.exporting import export
from splitbed.dnn.models.graphs import Tensors
from splitbed.dnn.models.onnx_cuts.splitting import example_tensors, write_graph_folder
from splitbed.errors import InputError


def tensors_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, torch.Tensor]]:
    """By key, field or position. A lone item needs no number, as in torchvision's list of one frame."""
    if isinstance(value, torch.Tensor):
        yield ".".join(path) or LONE_OUTPUT, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors_in(item, (*path, str(key)))
    elif hasattr(value, "_asdict"):
        yield from tensors_in(value._asdict(), path)
    elif dataclasses.is_dataclass(value):
        yield from tensors_in(vars(value), path)
    elif isinstance(value, list | tuple):
        yield from tensors_in(value[0] if len(value) == 1 else dict(enumerate(value)), path)


class TensorsOnly(nn.Module):
    """Gives a flat tuple, as the exporter needs."""

    def __init__(self, model: nn.Module, input_names: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self._keywords = model, () if all(map(str.isdecimal, input_names)) else input_names

    def named(self, *inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        if self._keywords:
            return dict(tensors_in(self.model(**dict(zip(self._keywords, inputs, strict=True)))))
        return dict(tensors_in(self.model(*inputs)))

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.named(*inputs).values())

    def outputs(self, tensors: Tensors) -> Outputs:
        with torch.no_grad():
            return Outputs(
                {name: out.numpy() for name, out in self.named(*map(torch.tensor, tensors)).items()}
            )


def write_module_folder(
    folder: Path,
    module: nn.Module,
    recipe: Recipe,
    known: Description,
    stated: Description,
    arrays: list[Arrays],
) -> None:
    recipe = recipe.model_copy(update={"inputs": tuple(arrays[0]) if arrays else ()})
    flat, examples = TensorsOnly(module, recipe.inputs).eval(), example_tensors(recipe, arrays)
    if whole := [name for name, part in module.named_modules() if getattr(part, "indivisible", False)]:
        raise InputError(
            f"workload.model: `{whole[0]}` may branch on its input, and an ONNX graph would keep one branch "
            f"only. {TORCH_ONLY.format('`indivisible`')}"
        )
    try:
        outputs = flat.outputs(examples[0])
    except Exception as error:
        raise InputError(
            f"workload.model: {recipe.name} fails on {' and '.join(str(each.shape) for each in examples[0])} "
            f"with {first_line(error)}. Check `input_size`, or what the workload's class loads."
        ) from error
    if not outputs:
        raise InputError(
            f"workload.model: {recipe.name} gives no tensor. Return one, or a tuple or dict of them."
        )
    recipe = with_outputs(recipe, outputs, known | stated, stated)
    try:
        graph = onnx.load_from_string(export(flat, tuple(map(torch.tensor, examples[0]))))
        # The exporter drops the inputs that the model does not use.
        used = {each.name: each for each in graph.graph.input}
        if unused := [name for index, name in enumerate(recipe.inputs) if f"input_{index}" not in used]:
            raise InputError(
                f"workload.kind: load() gives {unused[0]}, which the model ignores. Leave it out."
            )
        write_graph_folder(folder, graph, recipe, examples, lambda each: list(flat.outputs(each).values()))
    except (InputError, OSError):
        raise
    except Exception as error:  # The exporter and the runtime share no base class.
        raise InputError(
            f"workload.model: {recipe.name} does not export to ONNX ({first_line(error)}). Replace that "
            "operation, or give an .onnx file of the model. The limit is 2 GB."
        ) from error
