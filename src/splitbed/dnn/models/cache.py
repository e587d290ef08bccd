"""Turns a model's name into a model folder, which is made once and then cached."""

import functools
from importlib.metadata import version
from pathlib import Path

from splitbed.dnn.files import atomically, cache_path, stamp
from splitbed.dnn.models.folder import StoredModel, is_folder, model_problems, open_folder
from splitbed.errors import InputError
from splitbed.scenario.workload import BUILTIN_MODELS, Workload, split_factory

# Raise this when cuts are found or exported differently, so that cached folders are made again.
CACHE_VERSION = 1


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
