"""Trained codecs: their folder, and how one encodes. `training.vision` makes them."""

import difflib
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import field_validator

from splitbed.dnn.codecs.payloads import Body, FeatureCodec, Kind, builtin_codec
from splitbed.dnn.files import Frozen, digest, read_record
from splitbed.dnn.models.card import ModelCard
from splitbed.dnn.models.graphs import Segment, Tensors, open_graph
from splitbed.errors import InputError
from splitbed.scenario.workload import BUILTIN_CODECS, SHIPPED_CODEC

CODEC_FILE = "codec.json"
SHIPPED = Path(__file__).with_name("shipped") / "resnet18"
UNTRAINED_CUTS_USE = "int8"
# Rounding towards zero a little saves more in bytes than it costs in error.
ROUND_UP_FROM = 0.6


class TrainedCut(Frozen):
    step: float
    """Of the quantiser."""
    edges: tuple[int, ...]
    """Where the entropy coder's groups begin and end among the encoder's outputs."""

    @field_validator("edges")
    @classmethod
    def _rising_from_zero(cls, edges: tuple[int, ...]) -> tuple[int, ...]:
        if len(edges) < 2 or edges[0] != 0 or any(start >= stop for start, stop in pairwise(edges)):
            raise ValueError("must rise from 0")
        return edges


class CodecCard(Frozen):
    format: int = 1
    model: str
    fingerprint: str
    encoder: str
    budget_points: float
    cuts: dict[str, TrainedCut]


class Learned:
    kind = Kind.LEARNED

    def __init__(self, encoder: Segment, decoder: Segment, trained: TrainedCut) -> None:
        # Here, so that nodes with other codecs do not load numba.
        from splitbed.dnn.codecs import entropy

        self.encoder, self.decoder, self.trained, self._entropy = encoder, decoder, trained, entropy

    def encode(self, tensors: Tensors) -> list[Body]:
        steps = self.encoder(tensors)[0].ravel() / np.float32(self.trained.step)
        steps += np.copysign(np.float32(1 - ROUND_UP_FROM), steps)
        symbols = steps.clip(-self._entropy.LIMIT, self._entropy.LIMIT, out=steps).astype(np.int32)
        return self._entropy.pack(symbols, self.trained.edges)

    def decode(self, body: Body) -> Tensors:
        symbols = self._entropy.unpack(body, self.trained.edges)
        return self.decoder([symbols.astype(np.float32)[None] * np.float32(self.trained.step)])


def graph_files(folder: Path, cut: int) -> tuple[Path, Path]:
    return folder / f"encoder-{cut}.onnx", folder / f"decoder-{cut}.onnx"


def codec_folder(codec: str) -> Path | None:
    """None for the codecs that need no training."""
    if codec in BUILTIN_CODECS:
        return None
    return SHIPPED if codec == SHIPPED_CODEC else Path(codec)


def codec_key(codec: str) -> str:
    """Changes whenever the codec does, and not when its folder moves."""
    folder = codec_folder(codec)
    return digest(folder / CODEC_FILE) if folder else codec


def read_codec_card(folder: Path) -> CodecCard:
    if not (folder / CODEC_FILE).is_file():
        names = [*BUILTIN_CODECS, SHIPPED_CODEC]
        close = difflib.get_close_matches(folder.name.lower(), names, n=1)
        raise InputError(
            f"workload.codec: {folder} is neither a known codec nor a folder with a {CODEC_FILE}. "
            + (f"Did you mean {close[0]}? " if close else "")
            + f"Use {', '.join(names)} or a folder made by `splitbed compress`."
        )
    return read_record(folder / CODEC_FILE, CodecCard)


def check_fit(codec: CodecCard, model: ModelCard) -> None:
    if codec.fingerprint != model.fingerprint:
        raise InputError(
            f"workload.codec: it was trained for other weights ({codec.model}, {codec.fingerprint[:8]}) than "
            f"these ({model.recipe.name}, {model.fingerprint[:8]}). Use int8, or train one with "
            "`splitbed compress MODEL IMAGES --out FOLDER`."
        )


def open_codecs(codec: str, model: ModelCard) -> dict[int, FeatureCodec]:
    """The codec at each of the model's inner cuts."""
    inner = dict(list(enumerate(model.cuts))[1:-1])
    folder = codec_folder(codec)
    plain = codec if folder is None else UNTRAINED_CUTS_USE
    codecs = {index: builtin_codec(plain, cut.shapes) for index, cut in inner.items()}
    if folder is not None:
        card = read_codec_card(folder)
        check_fit(card, model)
        for index, cut in inner.items():
            if cut.name in card.cuts:
                encoder, decoder = map(open_graph, graph_files(folder, index))
                codecs[index] = Learned(encoder, decoder, card.cuts[cut.name])
    return codecs
