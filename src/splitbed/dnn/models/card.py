"""What travels with a model: how to prepare its input, what its classes are, and where it can be cut."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from splitbed.dnn.files import Frozen
from splitbed.dnn.images import Preprocess
from splitbed.errors import InputError

CARD_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
EXAMPLE_FILE = "example.safetensors"
"""One input of a model that takes arrays, to time it and to warm it up."""
LONE_OUTPUT = "output"
SEEN_FILE = "seen.txt"
"""The SHA-256 of each image that a fine-tuned model was fitted or chosen on."""
TORCH_ONLY = "{} needs a torch model that takes one image and gives one tensor of class scores."

Shape = tuple[int, ...]


class Recipe(Frozen):
    """All but the weights that is needed to build a model again and to use it."""

    name: str
    architecture: str
    """timm:NAME, torchvision:NAME, file.py:factory, transformers or onnx."""
    origin: Path | None = None
    """Where the factory's file was copied from. It may need the files that lie beside it there."""
    preprocess: Preprocess
    classes: tuple[str, ...]
    aliases: dict[str, int] = Field(default_factory=dict)
    """Other names of the classes, such as ImageNet's synsets."""
    trained: bool
    head_replaced: bool = False
    """Fine-tuning gave the architecture a new last layer, with one output for each class."""
    never_loaded: bool = False
    """The factory left weights as they were drawn at random, and no file replaced them."""
    kind: str | None = None
    """The kind of workload that the model's outputs show it to be, if that is not classification."""
    inputs: tuple[str, ...] = ()
    """The arrays that it takes in place of an image. `preprocess` then means nothing."""
    outputs: tuple[str, ...] = ()
    """The tensors that it gives. Empty for a torch classifier, whose one output has no name."""

    @property
    def cut_as_graph(self) -> bool:
        """Such a model's folder holds ONNX segments only, and no torch module can be made from it."""
        return bool(self.outputs)

    @property
    def input_size(self) -> tuple[int, int]:
        return self.preprocess.height, self.preprocess.width

    def check_torch_classifier(self, wanted: str) -> None:
        if self.cut_as_graph:
            raise InputError(
                f"workload.model: {self.name} is cut as an ONNX graph. {TORCH_ONLY.format(wanted)}"
            )


class CutPoint(Frozen):
    name: str
    flops: float
    """Of all layers up to here."""
    shapes: tuple[Shape, ...]
    """Of the tensors that cross it, for one image."""


class ModelCard(Frozen):
    format: int = 2
    recipe: Recipe
    fingerprint: str
    """Of the weights and the preprocessing. A trained codec serves only this fingerprint."""
    cuts: tuple[CutPoint, ...]
    onnx_problem: str | None = None
    """Why the model runs on torch, if ONNX Runtime could not give the same output."""

    @property
    def names(self) -> list[str]:
        return [cut.name for cut in self.cuts]

    @property
    def warnings(self) -> list[str]:
        name, found = self.recipe.name, []
        if self.recipe.never_loaded:
            found.append(
                f"{name} is untrained: no weights were loaded, so its answers and accuracy mean nothing. "
                "Load them in the factory, or give `weights` a file."
            )
        if len(self.cuts) == 2:
            found.append(
                f"{name} has no inner cut, so a task can only run whole. A cut needs a submodule with "
                "weighted layers both before and after its end."
            )
        return found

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
