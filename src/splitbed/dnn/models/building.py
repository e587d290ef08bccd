"""Builds a torch model from its name, loads its weights and reads its preprocessing and classes."""

import importlib.util
import inspect
import os
import sys
from collections import Counter
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from pydantic import ValidationError
from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset
from torch import nn

from splitbed.dnn.files import digest
from splitbed.dnn.images import Preprocess
from splitbed.dnn.models.card import WEIGHTS_FILE, Recipe
from splitbed.dnn.models.folder import is_folder, model_problems, open_folder
from splitbed.dnn.models.initialisation import RandomDraws
from splitbed.dnn.models.weights import State, first_line, load_state, read_state
from splitbed.errors import InputError
from splitbed.scenario.workload import BUILTIN_MODELS, Workload, split_factory

DESCRIPTION = ("input_size", "mean", "std", "crop_pct", "classes")


def load_model(workload: Workload) -> tuple[nn.Module, Recipe]:
    if problems := model_problems(workload):
        raise InputError(*problems)
    if not is_folder(workload.model):
        return build(BUILTIN_MODELS.get(workload.model, workload.model), workload.weights)
    model = open_folder(Path(workload.model))
    return rebuild(model.folder, model.card.recipe)


def build(architecture: str, weights: str | Path) -> tuple[nn.Module, Recipe]:
    """`weights` is a file, `pretrained` or `random`. Random weights are the same in every process."""
    factory, draws = split_factory(architecture), RandomDraws()
    loads_its_own = factory is not None and weights == "pretrained"
    with draws if loads_its_own else nullcontext():
        module = instantiate(architecture, pretrained=weights == "pretrained")
    head_replaced = False
    if isinstance(weights, Path):
        state = read_state(weights, module)
        head_replaced = fit_head_to(state, module)
        load_state(module, state, weights)
    preprocess = read_preprocess(module, architecture)
    count = count_classes(module, preprocess, architecture)
    classes, aliases = read_classes(module, count, architecture)
    return module, Recipe(
        name=f"{factory[0].name}:{factory[1]}" if factory else architecture,
        architecture=architecture,
        preprocess=preprocess,
        classes=classes,
        aliases=aliases,
        trained=weights != "random",
        head_replaced=head_replaced,
        never_loaded=loads_its_own and draws.left_in(module),
    )


def rebuild(folder: Path, recipe: Recipe) -> tuple[nn.Module, Recipe]:
    """The torch model that a model folder holds."""
    if factory := split_factory(recipe.architecture):
        file, origin = folder / factory[0], recipe.origin
        if origin and os.access(origin, os.R_OK) and file.is_file() and digest(origin) == digest(file):
            file = origin
        recipe = recipe.model_copy(update={"architecture": f"{file}:{factory[1]}"})
    module = instantiate(recipe.architecture, pretrained=False)
    if recipe.head_replaced:
        replace_head(module, len(recipe.classes))
    load_state(module, read_state(folder / WEIGHTS_FILE, module), folder / WEIGHTS_FILE)
    return module, recipe


def instantiate(architecture: str, pretrained: bool) -> nn.Module:
    # Factories and downloads print, and standard output may be a command's result.
    with torch.random.fork_rng(devices=[]), redirect_stdout(sys.stderr):
        torch.manual_seed(0)
        factory = split_factory(architecture)
        module = call_factory(*factory) if factory else from_library(architecture, pretrained)
    return without_data_parallel(module).cpu().float().eval()


def without_data_parallel(module: nn.Module) -> nn.Module:
    """It only spreads batches over GPUs, and torch.fx does not look inside it."""
    while isinstance(module, nn.DataParallel):
        for key, value in description(module).items():
            setattr(module.module, key, value)
        module = module.module
    for name, child in module.named_children():
        if (bare := without_data_parallel(child)) is not child:
            module.add_module(name, bare)
    return module


def description(module: nn.Module) -> dict[str, Any]:
    """What the module or its class says of itself. A buffer, layer or method of such a name says nothing."""
    # The static look-up passes over buffers and layers, which only nn.Module.__getattr__ finds.
    found = {
        key: getattr(module, key)
        for key in DESCRIPTION
        if inspect.getattr_static(module, key, module) is not module
    }
    return {key: value for key, value in found.items() if not callable(value)}


def from_library(architecture: str, pretrained: bool) -> nn.Module:
    library, _, name = architecture.partition(":")
    if library == "timm" and not timm.is_model(name):
        raise InputError(f"workload.model: timm has no model {name!r}. `timm.list_models()` lists them.")
    try:
        if library == "timm":
            return timm.create_model(name, pretrained=pretrained)
        return torchvision.models.get_model(name, weights="DEFAULT" if pretrained else None)
    except Exception as error:  # Each layer of the download raises its own kinds.
        raise InputError(
            f"workload.weights: cannot get {architecture} with its weights ({first_line(error)}). "
            "Check the name and the connection, give a weights file, or set `weights: random`."
        ) from error


def call_factory(path: Path, name: str) -> nn.Module:
    spec = importlib.util.spec_from_file_location(f"splitbed_model_{path.stem}", path)
    assert spec and spec.loader, "a .py file always has a loader"
    source = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        spec.loader.exec_module(source)
        module = getattr(source, name)()
    except Exception as error:
        raise InputError(
            f"workload.model: {path}:{name} failed with {first_line(error)}. "
            "It must take no arguments and return a torch.nn.Module."
        ) from error
    finally:
        sys.path.remove(str(path.parent))
    if not isinstance(module, nn.Module):
        raise InputError(
            f"workload.model: {path}:{name} gave a {type(module).__name__}. Return an nn.Module."
        )
    return module


def head_name(module: nn.Module) -> str | None:
    names = [name for name, child in module.named_modules() if isinstance(child, nn.Linear)]
    return names[-1] if names else None


def replace_head(module: nn.Module, classes: int) -> nn.Linear:
    name = head_name(module)
    if name is None:
        raise InputError("the model has no nn.Linear to replace with a new classifier. End it with one.")
    old = module.get_submodule(name)
    assert isinstance(old, nn.Linear)
    head = nn.Linear(old.in_features, classes).eval()
    module.set_submodule(name, head)
    return head


def fit_head_to(state: State, module: nn.Module) -> bool:
    """Weights fine-tuned elsewhere usually differ from the architecture only in their number of classes."""
    key = f"{head_name(module)}.weight"
    saved = state.get(key)
    if saved is None or len(saved) == len(module.state_dict()[key]):
        return False
    replace_head(module, len(saved))
    return True


def read_preprocess(module: nn.Module, architecture: str) -> Preprocess:
    """From timm's configuration, overridden by the attributes `input_size`, `mean`, `std` and `crop_pct`."""
    config = dict(getattr(module, "pretrained_cfg", {})) | description(module)
    fields: dict[str, Any] = {key: config[key] for key in ("mean", "std") if key in config}
    size = config.get("input_size", (3, 224, 224))
    if not isinstance(size, tuple | list) or len(size) != 3 or size[0] not in (1, 3):
        raise InputError(f"workload.model: {architecture}: set input_size to (1 or 3, height, width).")
    if size[0] == 1:
        fields = {"mean": (0.0,), "std": (1.0,)} | fields
    if "crop_pct" in config:
        fields["crop_fraction"] = config["crop_pct"]
    if config.get("interpolation") == "bicubic":
        fields["interpolation"] = "bicubic"
    try:
        preprocess = Preprocess(height=size[1], width=size[2], **fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"workload.model: {architecture}: {first['loc'][0]}: {first['msg']}.") from error
    if not len(preprocess.mean) == len(preprocess.std) == size[0] or 0 in preprocess.std:
        raise InputError(f"workload.model: {architecture}: give a mean and a nonzero std for each channel.")
    return preprocess


def count_classes(module: nn.Module, preprocess: Preprocess, architecture: str) -> int:
    try:
        with torch.no_grad():
            output = module(torch.zeros(preprocess.shape))
    except Exception as error:
        raise InputError(
            f"workload.model: {architecture} fails on an input of shape {preprocess.shape} with "
            f"{first_line(error)}. Set `model.input_size = (channels, height, width)` in the factory."
        ) from error
    if not isinstance(output, torch.Tensor) or output.ndim != 2 or output.shape[1] < 2:
        raise InputError(
            f"workload.model: {architecture} must return one tensor of class scores, shaped "
            "(batch, classes), with at least two classes. Wrap it in a module that does."
        )
    return output.shape[1]


def read_classes(module: nn.Module, count: int, architecture: str) -> tuple[tuple[str, ...], dict[str, int]]:
    if (named := description(module).get("classes")) is not None:
        if len(named) != count:
            raise InputError(f"workload.model: {architecture} has {count} outputs but {len(named)} classes.")
        return tuple(map(str, named)), {}
    subset = infer_imagenet_subset({"num_classes": count})
    if subset is None:
        return tuple(map(str, range(count))), {}
    info = ImageNetInfo(subset)
    lemmas = [info.index_to_description(index).split(", ") for index in range(count)]
    uses = Counter(lemma.casefold() for names in lemmas for lemma in names)
    aliases = {name: i for i, names in enumerate(lemmas) for name in names if uses[name.casefold()] == 1}
    aliases |= {synset: index for index, synset in enumerate(info.label_names())}
    return tuple(names[0] for names in lemmas), aliases
