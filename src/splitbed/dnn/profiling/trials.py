"""Sends images across cuts, and notes each payload's size and the answer that follows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from splitbed.dnn.codecs.learned import open_codecs
from splitbed.dnn.codecs.payloads import HEADER, decode_image, encode_features, encode_image
from splitbed.dnn.images import normalise
from splitbed.dnn.models.backends import open_layers
from splitbed.dnn.models.folder import StoredModel
from splitbed.dnn.models.graphs import Tensors
from splitbed.dnn.profiling.scoring import Estimate, share

WHOLE = "whole model"


def input_codec_name(jpeg_quality: int | None) -> str:
    return "pixels" if jpeg_quality is None else f"jpeg {jpeg_quality}"


@dataclass
class Outcomes:
    sizes: list[int] = field(default_factory=list)
    answers: list[int] = field(default_factory=list)


class Trials:
    """Feed it images with `add`. The layers before each cut run once for all codecs."""

    def __init__(
        self,
        model: StoredModel,
        codecs: Sequence[str],
        cuts: Sequence[int],
        jpeg_qualities: Iterable[int | None],
    ) -> None:
        self._preprocess = model.card.recipe.preprocess
        self._layers = open_layers(model)
        self._codecs = {codec: open_codecs(codec, model.card) for codec in codecs}
        self._cuts, self._qualities = cuts, list(jpeg_qualities)
        self.outcomes: dict[tuple[int, str], Outcomes] = defaultdict(Outcomes)
        """By cut and codec."""

    def add(self, image: Image.Image) -> None:
        for quality in self._qualities:
            payload = encode_image(image, quality)
            decoded = decode_image(payload[0], payload[HEADER.size :], self._preprocess)
            self._record(0, input_codec_name(quality), len(payload), [normalise(decoded, self._preprocess)])
        tensors = [normalise(image, self._preprocess)]
        for cut, segment in enumerate(self._layers.segments, 1):
            tensors = segment(tensors)
            for name, codecs in self._codecs.items() if cut in self._cuts else ():
                payload = encode_features(codecs[cut], tensors, cut)
                self._record(cut, name, len(payload), codecs[cut].decode(payload[HEADER.size :]))
        self._record(len(self._layers.segments), WHOLE, 0, tensors)

    def _record(self, cut: int, codec: str, size: int, tensors: Tensors) -> None:
        outcomes = self.outcomes[cut, codec]
        outcomes.sizes.append(size)
        outcomes.answers.append(int(self._layers.run(tensors, cut)[0].argmax()))

    @property
    def whole_answers(self) -> list[int]:
        return self.outcomes[len(self._layers.segments), WHOLE].answers

    def agreement(self, cut: int, codec: str) -> Estimate:
        return share(np.equal(self.outcomes[cut, codec].answers, self.whole_answers))
