"""Loads a vision model with transformers, from the hub or from a folder. None of a repository's code runs."""

import inspect
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from splitbed.dnn.datasets.inputs import Arrays
from splitbed.dnn.files import first_line
from splitbed.dnn.images import Preprocess
from splitbed.dnn.models.card import Recipe
from splitbed.dnn.models.description import Description, from_processor, label_list, preprocess_of
from splitbed.dnn.models.onnx_cuts.modules import write_module_folder
from splitbed.errors import InputError
from splitbed.scenario.workload import HUB_PREFIX

# Heads whose outputs are named by the configuration's labels. Others carry two placeholders.
LABELLED_HEADS = ("Classification", "Detection", "Segmentation")


def import_transformers(model: str) -> Any:
    try:
        import transformers
    except ImportError as error:
        raise InputError(
            f"workload.model: {model} needs transformers on this host. Run `pip install 'splitbed[hf]'`."
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_module(model: str, pretrained: bool) -> tuple[nn.Module, Any]:
    """The model, and its configuration."""
    transformers, source = import_transformers(model), model.removeprefix(HUB_PREFIX)
    try:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # Each layer of the download raises its own kinds.
        raise InputError(
            f"workload.model: cannot get {model} ({first_line(error)}). Check the name and the connection. "
            "A model that brings its own code is never run: export it, and give the .onnx file."
        ) from error
    architecture: Any = getattr(transformers, (config.architectures or [""])[0], None)
    if not hasattr(architecture, "main_input_name"):
        raise InputError(
            f"workload.model: {model} is a {config.architectures}, which transformers "
            f"{transformers.__version__} lacks. Upgrade it, or export the model and give the .onnx file."
        )
    if not pretrained:
        return architecture(config).float().eval(), config
    try:
        module, report = architecture.from_pretrained(
            source, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
    except Exception as error:
        raise InputError(
            f"workload.model: cannot get the weights of {model} ({first_line(error)}). They must be in "
            "safetensors, as `save_pretrained` writes them, since a pickle could run code."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"workload.model: {model} has no weights for {missing[0]} and {len(missing) - 1} more, so its "
            "answers would mean nothing. Save the whole model, or set `weights: random`."
        )
    return module.eval(), config


def processor_description(model: str, stated: Description) -> Description:
    loader = import_transformers(model).AutoImageProcessor
    try:
        processor = loader.from_pretrained(model.removeprefix(HUB_PREFIX), trust_remote_code=False)
    except Exception as error:
        if {"size", "mean", "std"} <= stated.keys():
            return {"crop_pct": None}
        raise InputError(
            f"workload.model: {model} has no image processor ({first_line(error)}). Save it beside the "
            "model with `save_pretrained`, or give `input_size`, `mean` and `std`."
        ) from error
    settings = processor.to_dict()
    # timm's models keep timm's own configuration.
    return dict(settings["data_config"]) if "data_config" in settings else from_processor(settings)


def write_hub_folder(
    folder: Path, model: str, pretrained: bool, stated: Description, arrays: list[Arrays]
) -> None:
    with torch.random.fork_rng(devices=[]), redirect_stdout(sys.stderr):
        torch.manual_seed(0)
        module, config = load_module(model, pretrained)
    known: Description = {}
    preprocess, name = Preprocess(), model if model.startswith(HUB_PREFIX) else Path(model).name
    if not arrays:
        if getattr(module, "main_input_name", None) != "pixel_values":
            raise InputError(
                f"workload.model: {model} takes {module.main_input_name}, not an image. Give a `kind` whose "
                "load() returns its inputs: `splitbed workload new` writes one."
            )
        known = {"input_size": (getattr(config, "num_channels", 3), 224, 224)}
        known |= processor_description(model, stated)
        preprocess = preprocess_of(known | stated, name)
        if known.get("bgr"):
            module.register_forward_pre_hook(lambda _, inputs: (inputs[0].flip(1),))
        if "size" in stated and "interpolate_pos_encoding" in inspect.signature(module.forward).parameters:
            module.forward = partial(module.forward, interpolate_pos_encoding=True)
    if any(head in type(module).__name__ for head in LABELLED_HEADS):
        known["classes"] = label_list(config.id2label)
    recipe = Recipe(
        name=name, architecture="transformers", preprocess=preprocess, classes=(), trained=pretrained
    )
    write_module_folder(folder, module, recipe, known, stated, arrays)
