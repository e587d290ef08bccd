"""The files that a workload's UEs send, and what its class makes of them."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from splitbed.dnn import images
from splitbed.dnn.datasets.imageset import Item, check_readable, read_image_set, spread
from splitbed.dnn.datasets.video import frames_folder
from splitbed.dnn.kinds.api import WorkloadKind
from splitbed.dnn.kinds.loading import blamed_on_kind, kind_key, loads_its_own, make_kind
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload

EXAMPLE_COUNT = 4

Arrays = dict[str, NDArray[Any]]
"""A model's inputs. Those given by position are named 0, 1 and so on."""


def run_items(workload: Workload) -> list[Item]:
    suffixes = make_kind(workload.kind).suffixes
    if suffixes and not workload.images:
        raise InputError(f"workload.images: give the folder of {' or '.join(suffixes)} files to send.")
    source = frames_folder(workload.video) if workload.video and not suffixes else workload.images
    items, copies = read_image_set(source or images.PHOTOS, suffixes).held_out()
    if not items:
        raise InputError(f"all {copies} held-out images in {workload.images} are copies of training images.")
    return sorted(items, key=lambda item: natural_key(item.name)) if workload.in_order else items


def natural_key(name: str) -> list[str | int]:
    """Puts frame2 before frame10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def check_inputs(workload: Workload) -> None:
    kind, paths = make_kind(workload.kind), [item.path for item in run_items(workload)]
    if loads_its_own(kind):
        first = layout_of(images.read_file(paths[0], partial(load_input, kind)))
        check_readable(
            paths, lambda data: check_alike(load_input(kind, data), first), kind_key(workload.kind)
        )
    elif not workload.video:
        check_readable(paths)


def load_input(kind: WorkloadKind, data: bytes) -> Image.Image | Arrays:
    if not loads_its_own(kind):
        return images.decode(data)
    with blamed_on_kind("failed in load()"):
        loaded = kind.load(data)
        return images.eight_bit(loaded) if isinstance(loaded, Image.Image) else as_arrays(loaded)


def as_arrays(loaded: Any) -> Arrays:
    if not isinstance(loaded, Mapping):
        loaded = dict(enumerate(loaded if isinstance(loaded, list | tuple) and loaded else [loaded]))
    arrays = {str(name): np.asarray(value) for name, value in loaded.items()}
    if not arrays or any(
        each.dtype.kind not in "biuf" or 0 in (each.ndim, each.size) for each in arrays.values()
    ):
        raise InputError(
            "load() must give a PIL image, an array of numbers, or a list or dict of such arrays."
        )
    # numpy's default type is one that hardly any model takes.
    return {name: each.astype(np.float32) if each.dtype == float else each for name, each in arrays.items()}


def example_arrays(workload: Workload) -> list[Arrays]:
    """A few inputs as the workload's class loads them. Empty if it gives images."""
    kind = make_kind(workload.kind)
    items = spread(run_items(workload), EXAMPLE_COUNT) if loads_its_own(kind) else []
    loaded = [images.read_file(item.path, partial(load_input, kind)) for item in items]
    examples = [each for each in loaded if isinstance(each, dict)]
    for example in examples:
        check_alike(example, layout_of(examples[0]))
    return examples


def layout_of(loaded: Image.Image | Arrays) -> dict[str, str]:
    """Each array's type and shape. Empty for an image, which may have any size."""
    arrays = loaded if isinstance(loaded, dict) else {}
    return {name: f"{each.dtype}{list(each.shape)}" for name, each in arrays.items()}


def check_alike(loaded: Any, wanted: dict[str, str]) -> Any:
    if (found := layout_of(loaded)) != wanted:
        raise InputError(
            f"workload.kind: load() gave {found or 'an image'}, and not {wanted or 'an image'} as the model "
            "takes. Pad or crop every input to one shape."
        )
    return loaded
