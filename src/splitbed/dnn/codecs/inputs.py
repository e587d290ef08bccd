"""A model's input: how it is prepared, and how it travels when a task is offloaded whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.numpy
from PIL import Image

from splitbed.dnn import images
from splitbed.dnn.codecs.payloads import HEADER, Body, Kind, PayloadError, decode_image, encode_image
from splitbed.dnn.datasets.inputs import Arrays, check_alike, layout_of
from splitbed.dnn.models.card import EXAMPLE_FILE
from splitbed.dnn.models.folder import StoredModel
from splitbed.dnn.models.graphs import Tensors
from splitbed.errors import InputError


class ModelInput(Protocol):
    def prepare(self, loaded: Image.Image | Arrays) -> Any:
        """The work that is done before a task begins."""

    def tensors(self, prepared: Any) -> Tensors: ...

    def encode(self, prepared: Any, jpeg_quality: int | None) -> bytes: ...

    def decode(self, payload: Body) -> Any:
        """Gives a prepared input."""

    def examples(self) -> Iterator[Any]:
        """Prepared inputs that do not depend on a workload's own."""


class ImageInput:
    def __init__(self, preprocess: images.Preprocess) -> None:
        self._preprocess = preprocess

    def prepare(self, loaded: Image.Image | Arrays) -> Image.Image:
        return images.fit(check_alike(loaded, {}), self._preprocess)

    def tensors(self, prepared: Image.Image) -> Tensors:
        return [images.normalise(prepared, self._preprocess)]

    def encode(self, prepared: Image.Image, jpeg_quality: int | None) -> bytes:
        return encode_image(prepared, jpeg_quality)

    def decode(self, payload: Body) -> Image.Image:
        return decode_image(*input_body(payload, Kind.PIXELS, Kind.JPEG), self._preprocess)

    def examples(self) -> Iterator[Image.Image]:
        return (images.read_image(path, self._preprocess) for path in images.photo_paths())


class ArrayInput:
    """What a user's class loads. It travels without loss, since it may hold such things as token numbers."""

    def __init__(self, names: tuple[str, ...], example: Path) -> None:
        try:
            saved = safetensors.numpy.load_file(example)
        except (OSError, safetensors.SafetensorError) as error:
            raise InputError(f"{example}: missing or damaged. Copy or make its folder again.") from error
        self._example = {name: saved[name] for name in names}

    def prepare(self, loaded: Image.Image | Arrays) -> Tensors:
        arrays = check_alike(loaded, layout_of(self._example))
        return [arrays[name] for name in self._example]

    def tensors(self, prepared: Tensors) -> Tensors:
        return prepared

    def encode(self, prepared: Tensors, jpeg_quality: int | None) -> bytes:
        return b"".join([HEADER.pack(Kind.ARRAYS, 0), *(each.tobytes() for each in prepared)])

    def decode(self, payload: Body) -> Tensors:
        (_, body), arrays = input_body(payload, Kind.ARRAYS), []
        if len(body) != sum(like.nbytes for like in self._example.values()):
            raise PayloadError("it does not hold this model's inputs")
        for like in self._example.values():
            arrays.append(np.frombuffer(body, like.dtype, like.size).reshape(like.shape).copy())
            body = body[like.nbytes :]
        return arrays

    def examples(self) -> Iterator[Tensors]:
        yield list(self._example.values())


def input_body(payload: Body, *kinds: Kind) -> tuple[int, memoryview]:
    kind, made_at = HEADER.unpack_from(payload)
    if made_at != 0 or kind not in kinds:
        raise PayloadError("it was made for another cut or codec")
    return kind, memoryview(payload)[HEADER.size :]


def open_input(model: StoredModel) -> ModelInput:
    recipe = model.card.recipe
    if recipe.inputs:
        return ArrayInput(recipe.inputs, model.folder / EXAMPLE_FILE)
    return ImageInput(recipe.preprocess)
