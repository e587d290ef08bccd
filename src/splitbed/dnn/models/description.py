"""A model's preprocessing and classes, from what it says of itself and what the scenario says."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from splitbed.dnn.images import Preprocess
from splitbed.dnn.kinds.api import Outputs
from splitbed.dnn.kinds.boxes import holds_boxes
from splitbed.dnn.kinds.classification import class_scores
from splitbed.dnn.kinds.loading import blamed_on_kind
from splitbed.dnn.labels import read_names
from splitbed.dnn.models.card import Recipe
from splitbed.errors import InputError
from splitbed.scenario.workload import DESCRIBING_KEYS, DETECTION, Workload

CONFIG_FILE, PROCESSOR_FILE = "config.json", "preprocessor_config.json"
PIL_BICUBIC = 3
MAX_CLASSES = 100_000

Description = dict[str, Any]
"""timm's input_size, mean, std, crop_pct and interpolation; classes, bgr and layout; and size, which
replaces the height and width of input_size."""


def stated_by(workload: Workload) -> Description:
    stated = {key: value for key in DESCRIBING_KEYS if (value := getattr(workload, key)) is not None}
    if stated.pop("input_size", None):
        stated["size"] = workload.height_and_width
    if workload.crop_pct == "stretch":
        stated["crop_pct"] = None
    if isinstance(workload.classes, Path):
        with blamed_on_kind("could not be read", key="classes"):
            stated["classes"] = tuple(read_names(workload.classes))
    return stated


def from_processor(config: Mapping[str, Any]) -> Description:
    """From the settings of one of transformers' image processors. A shortest edge gives a square."""

    def sides(size: Any) -> tuple[Any, Any]:
        if not isinstance(size, Mapping):
            return size, size
        edge = size.get("shortest_edge") or size.get("longest_edge")
        return size.get("height") or edge, size.get("width") or edge

    found: Description = {"crop_pct": None, "bgr": bool(config.get("do_flip_channel_order"))}
    if config.get("size"):
        found["size"] = resized = sides(config["size"])
        if config.get("do_center_crop") and config.get("crop_size"):
            found["size"] = sides(config["crop_size"])
            found["crop_pct"] = min(found["size"]) / min(resized)
        if config.get("crop_pct") and min(resized) < 384:  # ConvNeXt's processor stretches larger ones.
            found["crop_pct"] = config["crop_pct"]
    normalised = config.get("do_normalize", True) and config.get("image_mean") is not None
    mean, std = (config["image_mean"], config["image_std"]) if normalised else (0.0, 1.0)
    scale = 255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1)
    found |= {"mean": np.divide(mean, scale).tolist(), "std": np.divide(std, scale).tolist()}
    return found | ({"interpolation": "bicubic"} if config.get("resample") == PIL_BICUBIC else {})


def label_list(by_index: Mapping[Any, str]) -> list[str]:
    """An index that has no name stands for itself."""
    names = {int(index): name for index, name in by_index.items()}
    return [names.get(index, str(index)) for index in range(min(max(names, default=-1) + 1, MAX_CLASSES))]


def preprocess_of(config: Description, name: str) -> Preprocess:
    size = config.get("input_size", (3, 224, 224))
    if not isinstance(size, tuple | list) or len(size) != 3 or size[0] not in (1, 3):
        raise InputError(f"workload.model: {name}: set input_size to (1 or 3, height, width).")
    fields: dict[str, Any] = {"mean": (0.0,), "std": (1.0,)} if size[0] == 1 else {}
    for key in config.keys() & {"mean", "std"}:
        fields[key] = [config[key]] * size[0] if isinstance(config[key], int | float) else config[key]
    if "crop_pct" in config:
        fields["crop_fraction"] = config["crop_pct"]
    if config.get("interpolation") == "bicubic":
        fields["interpolation"] = "bicubic"
    sides = config.get("size", size)
    height, width = (sides, sides) if isinstance(sides, int) else sides[-2:]
    try:
        preprocess = Preprocess(height=height, width=width, **fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"workload.model: {name}: {first['loc'][0]}: {first['msg']}.") from error
    if not len(preprocess.mean) == len(preprocess.std) == size[0] or 0 in preprocess.std:
        raise InputError(f"workload.model: {name}: give a mean and a nonzero std for each channel.")
    if max(preprocess.mean) > 1:
        raise InputError(
            f"workload.mean: {list(preprocess.mean)} is for pixels from 0 to 255. Give `mean` and `std` "
            "divided by 255."
        )
    return preprocess


def with_outputs(recipe: Recipe, outputs: Outputs, known: Description, stated: Description) -> Recipe:
    """Completes the recipe of a model that is cut as a graph, from its outputs for one input."""
    named = tuple(map(str, known.get("classes", ())))
    changes: dict[str, Any] = {"outputs": tuple(outputs), "classes": named}
    if holds_boxes(outputs, len(named)):
        changes["kind"] = DETECTION
        if "crop_pct" not in stated:
            changes["preprocess"] = recipe.preprocess.model_copy(update={"crop_fraction": None})
    elif (scores := class_scores(outputs)) is not None:
        changes["classes"], changes["aliases"] = read_classes(named or None, len(scores), recipe.name)
    return recipe.model_copy(update=changes)


def read_classes(
    named: Sequence[Any] | None, count: int, name: str
) -> tuple[tuple[str, ...], dict[str, int]]:
    """The names, and for ImageNet's classes their other names."""
    if named is not None:
        if len(named) != count:
            raise InputError(f"workload.model: {name} has {count} outputs but {len(named)} classes.")
        # The hub's models list each ImageNet class's synonyms as one name.
        if count != 1000 or named[0] != "tench, Tinca tinca":
            return tuple(map(str, named)), {}
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset  # Loads torch.

    subset = infer_imagenet_subset({"num_classes": count})
    if subset is None:
        return tuple(map(str, range(count))), {}
    info = ImageNetInfo(subset)
    lemmas = [info.index_to_description(index).split(", ") for index in range(count)]
    uses = Counter(lemma.casefold() for names in lemmas for lemma in names)
    aliases = {name: i for i, names in enumerate(lemmas) for name in names if uses[name.casefold()] == 1}
    aliases |= {synset: index for index, synset in enumerate(info.label_names())}
    return tuple(names[0] for names in lemmas), aliases
