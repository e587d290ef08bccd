"""Model folders, and what can be wrong with a model's name."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from splitbed.dnn.files import read_record
from splitbed.dnn.models.card import CARD_FILE, SEEN_FILE, ModelCard
from splitbed.dnn.models.description import CONFIG_FILE
from splitbed.scenario.workload import (
    BUILTIN_MODELS,
    DESCRIBING_KEYS,
    HUB_PREFIX,
    Workload,
    is_onnx,
    split_factory,
)

CHOICES = (
    f"{', '.join(BUILTIN_MODELS)}, timm:NAME, hf:NAME, an .onnx file, file.py:factory, or a folder made by "
    "transformers or `splitbed finetune`"
)
EXPORTED_SUFFIXES = {".tflite": "a TFLite", ".engine": "a TensorRT", ".keras": "a Keras"}
WEIGHTS_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors")


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    card: ModelCard

    def seen_digests(self) -> set[str]:
        path = self.folder / SEEN_FILE
        return set(path.read_text().split()) if path.exists() else set()


def open_folder(folder: Path) -> StoredModel:
    return StoredModel(folder, read_record(folder / CARD_FILE, ModelCard))


def is_hub_model(model: str) -> bool:
    """One that transformers loads: from the hub, or from a folder that it saved."""
    if model.startswith(HUB_PREFIX):
        return True
    return is_path(model) and Path(model, CONFIG_FILE).is_file() and not Path(model, CARD_FILE).is_file()


def is_path(model: str) -> bool:
    named = model in BUILTIN_MODELS or model.startswith(("timm:", HUB_PREFIX))
    return not named and not split_factory(model)


def is_folder(model: str) -> bool:
    """One of splitbed's own."""
    return is_path(model) and not is_onnx(model) and not is_hub_model(model)


def model_problems(workload: Workload) -> list[str]:
    """What can be seen to be wrong with the model and its weights without loading them."""
    problems = []
    if isinstance(workload.weights, Path) and not workload.weights.is_file():
        problems.append(
            f"workload.weights: no file {workload.weights}. Give a weights file, `pretrained` or `random`."
        )
    if (factory := split_factory(workload.model)) and not factory[0].is_file():
        problems.append(f"workload.model: no file {factory[0]}. Paths are relative to the scenario.")
    if is_folder(workload.model):
        return problems + folder_problems(workload)
    if is_onnx(workload.model) or is_hub_model(workload.model):
        problems += graph_problems(workload)
    if not is_onnx(workload.model):
        problems += [
            f"workload.{key}: only an .onnx file takes this key. Remove it."
            for key in ("layout", "bgr")
            if getattr(workload, key) is not None
        ]
    return problems


def graph_problems(workload: Workload) -> list[str]:
    problems, onnx = [], is_onnx(workload.model)
    if onnx and not Path(workload.model).is_file():
        problems.append(f"workload.model: no file {workload.model}. Paths are relative to the scenario.")
    if isinstance(workload.weights, Path) or (onnx and workload.weights != "pretrained"):
        problems.append(f"workload.weights: {workload.model} holds its own weights. Remove this key.")
    if workload.backend == "torch":
        problems.append(f"workload.backend: {workload.model} runs on ONNX Runtime only. Remove this key.")
    return problems


def what_it_is(path: Path) -> str:
    """Why this is no model, and what to give in its place."""
    suffix = path.suffix.lower()
    if suffix in EXPORTED_SUFFIXES:
        return (
            f"is {EXPORTED_SUFFIXES[suffix]} file, which cannot be split. Export the model as ONNX, or "
            f"give it as {CHOICES}."
        )
    if suffix in WEIGHTS_SUFFIXES:
        return f"holds weights, not a model's code. Give it as `weights`, with one of {CHOICES}."
    if suffix == ".py":
        return f"lacks the function that builds the model. Add its name, as in {path.name}:factory."
    hint = name_hint(path.name.lower())
    return f"is neither a known model nor a folder with a {CARD_FILE}. {hint}Use {CHOICES}."


def name_hint(name: str) -> str:
    import timm  # Loads torch, which a sound model folder does not need.

    known = {each: f"timm:{each}" for each in timm.list_models()} | {each: each for each in BUILTIN_MODELS}
    spelled = {re.sub(r"[-_ ]", "", each): full for each, full in known.items()}
    architecture, dot, weights = name.partition(".")
    if dot and timm.is_model(architecture):
        return f"Did you mean timm:{architecture}.{weights}? "
    key = re.sub(r"[-_ ]", "", name)
    close = [key] if key in spelled else difflib.get_close_matches(key, BUILTIN_MODELS, 1, 0.85)
    close = close or difflib.get_close_matches(key, spelled, 1, 0.7)
    return f"Did you mean {spelled[close[0]]}? " if close else ""


def folder_problems(workload: Workload) -> list[str]:
    folder = Path(workload.model)
    if not (folder / CARD_FILE).is_file():
        return [f"workload.model: {workload.model} {what_it_is(folder)}"]
    if workload.weights != "pretrained":
        return ["workload.weights: a model folder holds its own weights. Remove this key."]
    return [
        f"workload.{key}: a model folder holds its own preprocessing and classes. Remove this key."
        for key in DESCRIBING_KEYS
        if getattr(workload, key) is not None
    ]
