"""What travels with a model: how to prepare its input, what its classes are, and where it can be cut."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from splitbed.errors import InputError

CARD_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
SEEN_FILE = "seen.txt"
"""The SHA-256 of each image that a fine-tuned model was fitted or chosen on."""

Shape = tuple[int, ...]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Preprocess(Frozen):
    height: int = Field(default=224, ge=1, le=4096)
    width: int = Field(default=224, ge=1, le=4096)
    crop_fraction: float | None = Field(default=0.875, gt=0)
    """How much of the shorter side the central crop keeps. None stretches the whole image to fit."""
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    """One value for a grey model, three for RGB."""
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    @property
    def shape(self) -> Shape:
        return 1, len(self.mean), self.height, self.width

    @property
    def mode(self) -> str:
        return "L" if len(self.mean) == 1 else "RGB"


class Recipe(Frozen):
    """All but the weights that is needed to build a model again and to use it."""

    name: str
    architecture: str
    """timm:NAME, torchvision:NAME or file.py:factory."""
    origin: Path | None = None
    """Where the factory's file was copied from. It may need the files that lie beside it there."""
    preprocess: Preprocess
    classes: tuple[str, ...]
    aliases: dict[str, int] = {}
    """Other names of the classes, such as ImageNet's synsets."""
    trained: bool
    head_replaced: bool = False
    """Fine-tuning gave the architecture a new last layer, with one output for each class."""


class CutPoint(Frozen):
    name: str
    flops: float
    """Of all layers up to here."""
    shapes: tuple[Shape, ...]
    """Of the tensors that cross it, for one image."""


class ModelCard(Frozen):
    format: int = 1
    recipe: Recipe
    fingerprint: str
    """Of the weights and the preprocessing. A trained codec serves only this fingerprint."""
    cuts: tuple[CutPoint, ...]
    onnx_problem: str | None = None
    """Why the model runs on torch, if ONNX Runtime could not give the same output."""

    @property
    def names(self) -> list[str]:
        return [cut.name for cut in self.cuts]

    def inner_cuts(self, names: Sequence[str] = ()) -> list[int]:
        """The numbers of the named cuts, or of all between the input and the output."""
        inner = self.names[1:-1]
        if unknown := [name for name in names if name not in inner]:
            raise InputError(
                f"--cut: {self.recipe.name} has no {', '.join(unknown)}. Use {', '.join(inner)}."
            )
        return [index for index, name in enumerate(self.names) if name in (names or inner)]


def segment_file(folder: Path, index: int) -> Path:
    """The layers from cut `index` to the next one."""
    return folder / f"segment-{index}.onnx"
