"""Turns a model's name into a model folder, which is made once and then cached."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from splitbed.dnn.datasets.inputs import Arrays, example_arrays, layout_of
from splitbed.dnn.files import atomically, cache_path, digest, stamp
from splitbed.dnn.models.description import Description, stated_by
from splitbed.dnn.models.folder import StoredModel, is_folder, is_hub_model, model_problems, open_folder
from splitbed.errors import InputError
from splitbed.plugins.files import with_its_modules
from splitbed.scenario.workload import BUILTIN_MODELS, HUB_PREFIX, Workload, is_onnx, split_factory

# Raise this when cuts are found or exported differently, so that cached folders are made again.
CACHE_VERSION = 3

built_by_factories: dict[str, StoredModel] = {}
"""So that a process calls a factory once."""


def stored_model(workload: Workload) -> StoredModel:
    if problems := model_problems(workload):
        raise InputError(*problems)
    if is_folder(workload.model):
        return open_folder(Path(workload.model))
    name, weights = BUILTIN_MODELS.get(workload.model, workload.model), workload.weights
    stated, arrays = stated_by(workload), example_arrays(workload)
    key = name, stamp(weights) if isinstance(weights, Path) else weights, stated, *map(layout_of, arrays[:1])
    if is_onnx(name):
        from splitbed.dnn.models.onnx_cuts.files import model_files, write_onnx_folder

        stamps = list(map(stamp, model_files(Path(name))))
        return cached(lambda folder: write_onnx_folder(folder, Path(name), stated, arrays), key, stamps)
    if is_hub_model(name):
        return from_transformers(name, weights == "pretrained", stated, arrays, key)
    if factory := split_factory(name):
        call = repr((key, stamp(factory[0])))
        if call not in built_by_factories or not built_by_factories[call].folder.exists():
            built_by_factories[call] = from_factory(name, factory[0], weights, stated, arrays)
        return built_by_factories[call]

    def write(folder: Path) -> None:
        from splitbed.dnn.models.building import Built

        Built(name, weights, stated, arrays).write(folder)

    return cached(write, version("timm"), key)


def cached(write: Callable[[Path], None], *key: object) -> StoredModel:
    folder = cache_path("models", CACHE_VERSION, *key)
    if not folder.exists():
        with atomically(folder) as scratch:
            write(scratch)
    return open_folder(folder)


def from_transformers(
    name: str, pretrained: bool, stated: Description, arrays: list[Arrays], key: object
) -> StoredModel:
    def write(folder: Path) -> None:
        from splitbed.dnn.models.huggingface import write_hub_folder

        write_hub_folder(folder, name, pretrained, stated, arrays)

    files = [] if name.startswith(HUB_PREFIX) else sorted(Path(name).iterdir())
    return cached(write, key, [stamp(file) for file in files if file.suffix in (".json", ".safetensors")])


def from_factory(
    name: str, file: Path, weights: str | Path, stated: Description, arrays: list[Arrays]
) -> StoredModel:
    """A factory may read any other file, so only what it returns can tell whether the cache is current."""
    from splitbed.dnn.models.building import Built
    from splitbed.dnn.models.exporting import fingerprint
    from splitbed.dnn.models.tracing import trace

    built = Built(name, weights, stated, arrays)
    module, recipe = built.module, built.recipe
    if built.is_classifier:
        code: object = trace(module)[0].code
    else:
        code = list(map(digest, with_its_modules(file))), stated, *map(layout_of, arrays[:1])
    return cached(built.write, recipe, fingerprint(module, recipe), repr(module), code)
