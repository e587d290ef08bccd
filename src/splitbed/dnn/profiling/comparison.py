"""Compares codecs at every cut, beside JPEG: bytes, device time, accuracy and agreement."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from splitbed.dnn.codecs.learned import SHIPPED, open_codecs, read_codec_card
from splitbed.dnn.codecs.payloads import HEADER, Kind, decode_image, encode_jpeg
from splitbed.dnn.engine import Engine
from splitbed.dnn.images import normalise, read_image
from splitbed.dnn.models.backends import Tensors
from splitbed.dnn.models.cache import stored_model
from splitbed.dnn.profiling.scoring import Estimate, loss, share
from splitbed.dnn.workload import Sample, host_profile
from splitbed.scenario.workload import SHIPPED_CODEC, Workload
from splitbed.world.profile import INPUT_CUT, OUTPUT_CUT, Profile

WHOLE = "whole model"
JPEG_QUALITIES = (90, 75, 50)


@dataclass(frozen=True)
class Option:
    """One way to send a task, and what came of it."""

    cut: str
    codec: str
    bytes: float
    ratio: float | None
    """The size in float32 of what crosses the cut, over the bytes sent."""
    device_s: float
    """On one core of this host, encoding included."""
    agreement: Estimate
    accuracy: Estimate | None
    lost: Estimate | None


@dataclass
class Outcomes:
    sizes: list[int] = field(default_factory=list)
    answers: list[int] = field(default_factory=list)


def default_codecs(workload: Workload) -> list[str]:
    fits = read_codec_card(SHIPPED).fingerprint == stored_model(workload).card.fingerprint
    return ["int8", "int4", *([SHIPPED_CODEC] if fits else [])]


def short_names(codecs: list[str]) -> dict[str, str]:
    """A folder goes by its last part, with a number if two have the same."""
    names = [Path(codec).name for codec in codecs]
    return {
        codec: name if names.count(name) == 1 else f"{name}-{index + 1}"
        for index, (codec, name) in enumerate(zip(codecs, names, strict=True))
    }


class Comparison:
    """Feed it images with `add`. The layers before each cut run once for all codecs."""

    def __init__(
        self,
        workload: Workload,
        codecs: Sequence[str],
        cuts: Sequence[str],
        jpeg_qualities: Iterable[int] = JPEG_QUALITIES,
    ) -> None:
        self.workload = workload.model_copy(update={"profile": None, "codec": "raw"})
        self.engine = Engine(self.workload)
        self.card = self.engine.model.card
        self.codecs = {codec: open_codecs(codec, self.card) for codec in codecs}
        self.cuts, self.qualities = self.card.inner_cuts(cuts), sorted(set(jpeg_qualities), reverse=True)
        self.names = short_names(list(self.codecs))
        self.labels: list[int | None] = []
        self.outcomes: dict[tuple[int, str], Outcomes] = defaultdict(Outcomes)

    def add(self, sample: Sample) -> None:
        image = read_image(sample.path, self.engine.preprocess)
        self.labels.append(sample.label)
        for quality in self.qualities:
            body = encode_jpeg(image, quality)
            decoded = decode_image(Kind.JPEG, body, self.engine.preprocess)
            self.record(0, f"jpeg {quality}", len(body), [normalise(decoded, self.engine.preprocess)])
        tensors = [normalise(image, self.engine.preprocess)]
        for cut in range(1, self.engine.last + 1):
            tensors = self.engine.advance(tensors, cut - 1, cut)
            for name, codecs in self.codecs.items() if cut in self.cuts else ():
                body = b"".join(codecs[cut].encode(tensors))
                self.record(cut, name, len(body), codecs[cut].decode(body))
        self.record(self.engine.last, WHOLE, -HEADER.size, tensors)

    def record(self, cut: int, codec: str, body_bytes: int, tensors: Tensors) -> None:
        outcomes = self.outcomes[cut, codec]
        outcomes.sizes.append(HEADER.size + body_bytes)
        outcomes.answers.append(int(self.engine.advance(tensors, cut, self.engine.last)[0].argmax()))

    def options(self) -> list[Option]:
        return [self.option(cut, codec) for cut, codec in self.outcomes]

    def option(self, cut: int, codec: str) -> Option:
        answers = np.array(self.outcomes[cut, codec].answers)
        whole = np.array(self.outcomes[self.engine.last, WHOLE].answers)
        known = np.array([label is not None for label in self.labels])
        labels = np.array(self.labels)[known]
        right, right_before = answers[known] == labels, whole[known] == labels
        size, point = float(np.mean(self.outcomes[cut, codec].sizes)), self.card.cuts[cut]
        inner = point.name not in (INPUT_CUT, OUTPUT_CUT)
        return Option(
            cut=point.name,
            codec=self.names.get(codec, codec),
            bytes=size,
            ratio=4 * sum(map(math.prod, point.shapes)) / size if inner else None,
            device_s=self.timed(codec if inner else next(iter(self.codecs))).device_work_s(cut),
            agreement=share(answers == whole),
            accuracy=share(right) if known.any() else None,
            lost=loss(right_before, right) if known.any() and codec != WHOLE else None,
        )

    def timed(self, codec: str) -> Profile:
        return host_profile(self.workload.model_copy(update={"codec": codec, "input_codec": "jpeg"}))

    def profile(self, codec: str) -> Profile:
        """What a run with this codec would read, with the bytes and accuracy found here."""
        workload = self.workload.model_copy(update={"codec": codec})
        profile = host_profile(workload)
        keys = [(0, f"jpeg {workload.jpeg_quality}" if workload.sends_jpeg else "")]
        keys += [(cut, codec) for cut in range(1, profile.last)] + [(profile.last, WHOLE)]
        cuts = list(profile.cuts)
        for cut, name in filter(self.outcomes.__contains__, keys):
            found = self.option(cut, name)
            accuracy = found.accuracy.value if found.accuracy else None
            cuts[cut] = replace(
                cuts[cut], bytes=found.bytes, accuracy=accuracy, agreement=found.agreement.value
            )
        return replace(profile, cuts=tuple(cuts))
