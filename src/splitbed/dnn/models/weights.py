"""Finds a model's weights in a file as training scripts save it, without running the file's code."""

import pickle
import pickletools
from collections import Counter, OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from splitbed.dnn.files import first_line
from splitbed.errors import InputError

TORCH_ZIP, TORCH_LEGACY = b"PK\x03\x04", b"\x80\x02\x8a\n"
# The legacy format's magic number, version and system come before its content.
LEGACY_PICKLES = 4
MAX_NESTING = 4
# What DataParallel and torch.compile put into a weight's name.
WRAPPERS = ("module", "_orig_mod")
# Where a file holds the model more than once, as with an average of its weights, these come first.
USUAL_PLACES = ("state_dict", "model_state_dict", "model", "net")
REMEDY = "Save it with `safetensors.torch.save_model` or `torch.save(model.state_dict(), ...)`."

State = dict[str, torch.Tensor]


class Discarded:
    """Stands in for a numpy value."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


class Emptied:
    """Stands in for any other class. Some are dictionaries that hold the weights, so it gives a plain one."""

    def __new__(cls, *_: object) -> Any:
        return OrderedDict()


def read_tensors(path: Path) -> State:
    """Every tensor in the file, under the keys that lead to it, joined by dots."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic not in (TORCH_ZIP, TORCH_LEGACY):
            return safetensors.torch.load_file(path)
        zipped = magic == TORCH_ZIP
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipped else legacy_globals(path)
        stand_ins: list[Any] = [(Discarded if name.startswith("numpy.") else Emptied, name) for name in names]
        with torch.serialization.safe_globals(stand_ins):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path}: holds Python objects, which could run code. {REMEDY}") from error
    except Exception as error:  # Each format's reader raises its own kinds on damaged data.
        raise InputError(f"{path}: not a weights file ({first_line(error)}). {REMEDY}") from error
    if tensors := dict(nested_tensors(content)):
        return tensors
    found = "Python objects, which could run code, and " if names else ""
    raise InputError(f"{path}: holds {found}no state dict. {REMEDY}")


def legacy_globals(path: Path) -> list[str]:
    """torch lists those of its newer format only. What it allows itself comes before any stand-in."""
    with path.open("rb") as file:
        steps = (step for _ in range(LEGACY_PICKLES) for step in pickletools.genops(file))
        names = [str(name).replace(" ", ".") for code, name, _ in steps if code.name == "GLOBAL"]
    return [name.replace("__builtin__.", "builtins.") for name in names]


def nested_tensors(value: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor) and keys:
        yield ".".join(keys), value
    elif isinstance(value, dict) and len(keys) < MAX_NESTING:
        for key, inner in value.items():
            yield from nested_tensors(inner, (*keys, str(key)))


def unwrapped(name: str) -> tuple[str, ...]:
    return tuple(part for part in name.split(".") if part not in WRAPPERS)


def read_state(path: Path, module: nn.Module) -> State:
    """The module's weights under its own names, whatever key or prefix they lie under."""
    tensors = {unwrapped(name): tensor for name, tensor in read_tensors(path).items()}
    own = {unwrapped(name): name for name in module.state_dict()}
    matches = Counter(key[:start] for key in tensors for start in range(len(key)) if key[start:] in own)
    most = max(matches.values(), default=0)
    places = [place for place, count in matches.items() if count == most] or [()]
    usual = [place for place in places if set(place) <= set(USUAL_PLACES)]
    if len(places) > 1 and not usual:
        listed = " and ".join(".".join(place) for place in places[:5])
        raise InputError(f"{path}: holds this model's weights under each of {listed}. Save the one you want.")
    place = min(usual or places, key=lambda keys: [USUAL_PLACES.index(key) for key in keys if usual])
    inside = {key[len(place) :]: tensor for key, tensor in tensors.items() if key[: len(place)] == place}
    return {own.get(key, ".".join(key)): tensor for key, tensor in inside.items()}


def load_state(module: nn.Module, state: State, path: Path) -> None:
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(f"{path}: these weights are for another model. {detail}") from error
