"""Turns a model's name into a model folder, which is made once and then cached."""

import difflib
import functools
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from splitbed.dnn.files import atomically, cache_path, read_record, stamp
from splitbed.dnn.models.card import CARD_FILE, SEEN_FILE, ModelCard
from splitbed.errors import InputError
from splitbed.scenario.workload import BUILTIN_MODELS, Workload, split_factory

# Raise this when cuts are found or exported differently, so that cached folders are made again.
CACHE_VERSION = 1


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    card: ModelCard

    def seen_digests(self) -> set[str]:
        path = self.folder / SEEN_FILE
        return set(path.read_text().split()) if path.exists() else set()


def open_folder(folder: Path) -> StoredModel:
    return StoredModel(folder, read_record(folder / CARD_FILE, ModelCard))


def is_folder(model: str) -> bool:
    return model not in BUILTIN_MODELS and not model.startswith("timm:") and not split_factory(model)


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
        problems += folder_problems(workload)
    return problems


def folder_problems(workload: Workload) -> list[str]:
    folder = Path(workload.model)
    if not (folder / CARD_FILE).is_file():
        close = difflib.get_close_matches(folder.name.lower(), BUILTIN_MODELS, n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        return [
            f"workload.model: {workload.model} is neither a known model nor a folder with a {CARD_FILE}. "
            f"{hint}Use {', '.join(BUILTIN_MODELS)}, timm:NAME, file.py:factory or a folder made by "
            "`splitbed finetune`."
        ]
    if workload.weights != "pretrained":
        return ["workload.weights: a model folder holds its own weights. Remove this key."]
    return []


def stored_model(workload: Workload) -> StoredModel:
    if problems := model_problems(workload):
        raise InputError(*problems)
    if is_folder(workload.model):
        return open_folder(Path(workload.model))
    architecture = BUILTIN_MODELS.get(workload.model, workload.model)
    weights = workload.weights
    weights_key = stamp(weights) if isinstance(weights, Path) else weights
    if factory := split_factory(architecture):
        return from_factory(architecture, weights, (stamp(factory[0]), weights_key))
    folder = cache_path("models", CACHE_VERSION, version("timm"), architecture, weights_key)
    if not folder.exists():
        from splitbed.dnn.models.building import build
        from splitbed.dnn.models.exporting import write_model_folder

        with atomically(folder) as scratch:
            write_model_folder(scratch, *build(architecture, weights))
    return open_folder(folder)


@functools.cache
def from_factory(architecture: str, weights: str | Path, _stamps: object) -> StoredModel:
    """A factory may read any other file, so only what it returns can tell whether the cache is current."""
    from splitbed.dnn.models.building import build
    from splitbed.dnn.models.exporting import fingerprint, write_model_folder
    from splitbed.dnn.models.tracing import trace

    module, recipe = build(architecture, weights)
    code = trace(module)[0].code
    folder = cache_path("models", CACHE_VERSION, recipe, fingerprint(module, recipe), repr(module), code)
    if not folder.exists():
        with atomically(folder) as scratch:
            write_model_folder(scratch, module, recipe)
    return open_folder(folder)
