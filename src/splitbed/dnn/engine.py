"""Runs any stretch of a workload's model, from one payload to the next."""

import ctypes
import struct
from typing import Any

import zstandard

from splitbed.dnn.codecs.learned import open_codecs
from splitbed.dnn.codecs.payloads import HEADER, Body, PayloadError, encode_features
from splitbed.dnn.kinds.api import Sample
from splitbed.dnn.models.backends import open_layers
from splitbed.dnn.models.graphs import Tensors
from splitbed.dnn.models.hardware import Hardware
from splitbed.dnn.pipeline import Pipeline
from splitbed.dnn.profiling.matching import model_cuts
from splitbed.dnn.profiling.profiles import load_profile
from splitbed.scenario.workload import Workload


def release_freed_memory() -> None:
    """Loading frees more than the model's size, which glibc would otherwise keep in every node."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Engine:
    """Computes on the calling thread, with `threads - 1` helpers or on a GPU, and is ready when built.

    Cuts are numbered as in the workload's profile: 0 is the input and `last` the output. Before the last
    cut a result is a payload of bytes. At it, it is the finished output, which may be any plain value.
    """

    def __init__(self, workload: Workload, threads: int = 1, accelerator: str = "cpu") -> None:
        self.pipeline = Pipeline(workload)
        self.model, self._input = self.pipeline.model, self.pipeline.input
        card = self.model.card
        self.preprocess = card.recipe.preprocess
        self.layers = open_layers(self.model, workload.backend, Hardware(threads, accelerator))
        self.codecs = open_codecs(workload.codec, card)
        self._jpeg_quality = workload.sent_jpeg_quality
        # A given profile may list only some of the model's cuts.
        self._cuts = list(range(len(card.cuts)))
        if workload.profile:
            self._cuts = model_cuts(load_profile(workload.profile), card)
        self.names = [card.names[index] for index in self._cuts]
        self.last = len(self._cuts) - 1
        self._warm_up()
        release_freed_memory()

    def load(self, data: bytes) -> Any:
        """Prepare a file's content for the model. Raises InputError if it is unreadable."""
        return self.pipeline.load(data)

    def front(self, prepared: Any, cut: int) -> Any:
        """Run up to a cut."""
        if cut == 0:
            return self._input.encode(prepared, self._jpeg_quality)
        return self.encode(self.advance(self._input.tensors(prepared), 0, cut), cut)

    def exact(self, prepared: Any) -> bytes:
        """A payload at cut 0 from which `run` gives just what `front` would."""
        return self._input.encode(prepared, None)

    def run(self, payload: Body, start: int, stop: int) -> Any:
        """Decode at `start` and run to `stop`. Raises PayloadError if the payload is not one of `start`."""
        if start == stop:
            return bytes(payload)
        return self.encode(self.advance(self.decode(payload, start), start, stop), stop)

    def score(self, output: Any, sample: Sample) -> float | None:
        """How good a finished output is, from 0 to 1. None where the sample has no truth."""
        return self.pipeline.score(output, sample)

    def advance(self, tensors: Tensors, start: int, stop: int) -> Tensors:
        if not 0 <= start <= stop <= self.last:
            raise ValueError(f"cannot run from cut {start} to {stop} of 0 to {self.last}")
        return self.layers.run(tensors, self._cuts[start], self._cuts[stop])

    def encode(self, tensors: Tensors, cut: int) -> Any:
        if cut == self.last:
            return self.pipeline.finish(tensors)
        return encode_features(self.codecs[self._cuts[cut]], tensors, self._cuts[cut])

    def decode(self, payload: Body, cut: int) -> Tensors:
        try:
            if cut == 0:
                return self._input.tensors(self._input.decode(payload))
            kind, made_at = HEADER.unpack_from(payload)
            codec = self.codecs.get(made_at)
            if codec is None or made_at != self._cuts[cut] or kind != codec.kind:
                raise PayloadError("it was made for another cut or codec")
            return codec.decode(memoryview(payload)[HEADER.size :])
        except (ValueError, OSError, struct.error, zstandard.ZstdError) as error:
            raise PayloadError(f"cannot decode the payload at {self.names[cut]}: {error}") from error

    def _warm_up(self) -> None:
        payload = self.front(next(self._input.examples()), 0)
        for cut in range(self.last):
            payload = self.run(payload, cut, cut + 1)
