"""Builds a torch model from its name, loads its weights and reads its preprocessing and classes."""

import importlib.util
import inspect
import os
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from torch import nn
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from splitbed.dnn.datasets.inputs import Arrays
from splitbed.dnn.files import digest, first_line
from splitbed.dnn.images import Preprocess
from splitbed.dnn.models.card import TORCH_ONLY, WEIGHTS_FILE, Recipe
from splitbed.dnn.models.description import Description, preprocess_of, read_classes, stated_by
from splitbed.dnn.models.exporting import write_model_folder
from splitbed.dnn.models.folder import is_folder, is_hub_model, model_problems, open_folder
from splitbed.dnn.models.initialisation import RandomDraws
from splitbed.dnn.models.onnx_cuts.modules import write_module_folder
from splitbed.dnn.models.weights import State, load_state, read_state
from splitbed.errors import InputError
from splitbed.scenario.workload import BUILTIN_MODELS, Workload, is_onnx, split_factory

DESCRIPTION = ("input_size", "mean", "std", "crop_pct", "classes")


def load_model(workload: Workload) -> tuple[nn.Module, Recipe]:
    """A torch classifier, to train."""
    if problems := model_problems(workload):
        raise InputError(*problems)
    if is_folder(workload.model):
        model = open_folder(Path(workload.model))
        model.card.recipe.check_torch_classifier("Training")
        return rebuild(model.folder, model.card.recipe)
    if not (is_onnx(workload.model) or is_hub_model(workload.model)):
        built = Built(
            BUILTIN_MODELS.get(workload.model, workload.model), workload.weights, stated_by(workload), []
        )
        if built.is_classifier:
            return built.module, built.recipe
    raise InputError(
        f"workload.model: {workload.model} is cut as an ONNX graph. {TORCH_ONLY.format('Training')}"
    )


class Built:
    """`weights` is a file, `pretrained` or `random`. Random weights are the same in every process."""

    def __init__(
        self, architecture: str, weights: str | Path, stated: Description, arrays: list[Arrays]
    ) -> None:
        factory, draws = split_factory(architecture), RandomDraws()
        loads_its_own = factory is not None and weights == "pretrained"
        with draws if loads_its_own else nullcontext():
            self.module = module = instantiate(architecture, pretrained=weights == "pretrained")
        head_replaced = False
        if isinstance(weights, Path):
            state = read_state(weights, module)
            head_replaced = fit_head_to(state, module)
            load_state(module, state, weights)
        self._known, self._stated, self._arrays = own_description(module), stated, arrays
        config = self._known | stated
        preprocess = Preprocess() if arrays else preprocess_of(config, architecture)
        count = None if arrays else count_classes(module, preprocess, architecture)
        self.is_classifier = count is not None
        classes, aliases = read_classes(config.get("classes"), count, architecture) if count else ((), {})
        self.recipe = Recipe(
            name=f"{factory[0].name}:{factory[1]}" if factory else architecture,
            architecture=architecture,
            preprocess=preprocess,
            classes=classes or tuple(map(str, config.get("classes", ()))),
            aliases=aliases,
            trained=weights != "random",
            head_replaced=head_replaced,
            never_loaded=loads_its_own and draws.left_in(module),
        )

    def write(self, folder: Path) -> None:
        """torch.fx cuts a classifier, which can then be trained and run on torch too."""
        if self.is_classifier:
            write_model_folder(folder, self.module, self.recipe)
        else:
            write_module_folder(folder, self.module, self.recipe, self._known, self._stated, self._arrays)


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


def own_description(module: nn.Module) -> Description:
    """timm's configuration, overridden by the module's attributes."""
    # torchvision's detectors normalise for themselves.
    inside = isinstance(getattr(module, "transform", None), GeneralizedRCNNTransform)
    config = {"mean": 0.0, "std": 1.0} if inside else dict(getattr(module, "pretrained_cfg", {}))
    attributes = description(module)
    return config | {
        key: value for key, value in attributes.items() if value is not None or key == "crop_pct"
    }


def count_classes(module: nn.Module, preprocess: Preprocess, architecture: str) -> int | None:
    """None unless it gives one tensor of class scores."""
    try:
        with torch.no_grad():
            output = module(torch.zeros(preprocess.shape))
    except Exception as error:
        raise InputError(
            f"workload.model: {architecture} fails on an input of shape {preprocess.shape} with "
            f"{first_line(error)}. Set `model.input_size = (channels, height, width)` in the factory."
        ) from error
    is_scores = isinstance(output, torch.Tensor) and output.ndim == 2 and output.shape[1] > 1
    return output.shape[1] if is_scores else None
