"""Sends inputs across cuts, and notes each payload's size and the output that follows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from splitbed.dnn.codecs.learned import open_codecs
from splitbed.dnn.codecs.payloads import HEADER, encode_features
from splitbed.dnn.kinds.api import Sample
from splitbed.dnn.models.backends import open_layers
from splitbed.dnn.models.hardware import ONE_CORE, Hardware
from splitbed.dnn.pipeline import Pipeline
from splitbed.dnn.profiling.scoring import Estimate, share

WHOLE = "whole model"


def input_codec_name(jpeg_quality: int | None) -> str:
    return "pixels" if jpeg_quality is None else f"jpeg {jpeg_quality}"


@dataclass
class Outcomes:
    sizes: list[int] = field(default_factory=list)
    agreements: list[float] = field(default_factory=list)
    scores: list[float | None] = field(default_factory=list)


class Trials:
    """Feed it prepared inputs with `add`. The layers before each cut run once for all codecs."""

    def __init__(
        self,
        pipeline: Pipeline,
        codecs: Sequence[str],
        cuts: Sequence[int],
        jpeg_qualities: Iterable[int | None],
        backend: str = "auto",
        hardware: Hardware = ONE_CORE,
    ) -> None:
        self._pipeline, self._layers = pipeline, open_layers(pipeline.model, backend, hardware)
        self._codecs = {codec: open_codecs(codec, pipeline.model.card) for codec in codecs}
        self._cuts, self._qualities = cuts, list(jpeg_qualities)
        self.last = len(self._layers.segments)
        self.outcomes: dict[tuple[int, str], Outcomes] = defaultdict(Outcomes)
        """By cut and codec."""

    def add(self, prepared: Any, sample: Sample | None = None, sizes_only: bool = False) -> None:
        pipeline, given = self._pipeline, self._pipeline.input
        payloads = {
            (0, input_codec_name(quality)): given.encode(prepared, quality) for quality in self._qualities
        }
        tensors = given.tensors(prepared)
        for cut in range(1, self.last + 1):
            tensors = self._layers.run(tensors, cut - 1, cut)
            for name, codecs in self._codecs.items() if cut in self._cuts else ():
                payloads[cut, name] = encode_features(codecs[cut], tensors, cut)
        whole = pipeline.finish(tensors)
        for (cut, name), payload in payloads.items():
            self.outcomes[cut, name].sizes.append(len(payload))
            if not sizes_only:
                self._judge(self.outcomes[cut, name], self._finish(payload, cut, name), whole, sample)
        self.outcomes[self.last, WHOLE].sizes.append(pipeline.output_bytes(whole))
        self._judge(self.outcomes[self.last, WHOLE], whole, whole, sample)

    def _finish(self, payload: bytes, cut: int, codec: str) -> Any:
        given = self._pipeline.input
        if cut == 0:
            tensors = given.tensors(given.decode(payload))
        else:
            tensors = self._codecs[codec][cut].decode(payload[HEADER.size :])
        return self._pipeline.finish(self._layers.run(tensors, cut))

    def _judge(self, outcomes: Outcomes, output: Any, whole: Any, sample: Sample | None) -> None:
        outcomes.agreements.append(self._pipeline.agreement(output, whole))
        outcomes.scores.append(self._pipeline.score(output, sample) if sample else None)

    def agreement(self, cut: int, codec: str) -> Estimate:
        return share(np.array(self.outcomes[cut, codec].agreements))
