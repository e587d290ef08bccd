"""Compares codecs at every cut, beside JPEG: bytes, device time, accuracy and agreement."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from splitbed.dnn.codecs.learned import SHIPPED, read_codec_card
from splitbed.dnn.datasets.imageset import spread
from splitbed.dnn.kinds.api import Sample
from splitbed.dnn.models.cache import stored_model
from splitbed.dnn.models.hardware import ONE_CORE, Hardware
from splitbed.dnn.pipeline import Pipeline
from splitbed.dnn.profiling.assembly import assemble
from splitbed.dnn.profiling.scoring import Estimate, loss, share
from splitbed.dnn.profiling.timing import JPEG, ElapsedTimes, HostTimes
from splitbed.dnn.profiling.trials import WHOLE, Trials, input_codec_name
from splitbed.scenario.workload import SHIPPED_CODEC, Workload
from splitbed.world.profile import INPUT_CUT, MOST_SIZE_RATIOS, OUTPUT_CUT, Profile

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
    """Feed it samples with `add`. Times are this host's, for a built-in model too."""

    def __init__(
        self,
        workload: Workload,
        codecs: Sequence[str],
        cuts: Sequence[str],
        jpeg_qualities: Iterable[int] = JPEG_QUALITIES,
        hardware: Hardware = ONE_CORE,
    ) -> None:
        self.workload, self.pipeline, self.hardware = workload, Pipeline(workload), hardware
        self.model, self.card = self.pipeline.model, self.pipeline.model.card
        self.names = short_names(list(dict.fromkeys(codecs)))
        self.cuts = self.card.inner_cuts(cuts)
        qualities = sorted({*jpeg_qualities, workload.jpeg_quality}, reverse=True)
        self.trials = Trials(
            self.pipeline,
            codecs,
            self.cuts,
            [None] if self.card.recipe.inputs else qualities,
            workload.backend if hardware.on_gpu else "auto",
            hardware,
        )
        self.paths: list[Path] = []

    @cached_property
    def times(self) -> HostTimes:
        if self.hardware == ONE_CORE:
            return HostTimes(self.model)
        return ElapsedTimes(self.model, self.workload.backend, self.hardware)

    def add(self, sample: Sample) -> None:
        self.trials.add(self.pipeline.read(sample.path), sample)
        self.paths.append(sample.path)

    def scores(self, cut: int, codec: str) -> NDArray[np.float64]:
        """Of the samples that have a truth."""
        whole, these = (self.trials.outcomes[key].scores for key in ((self.trials.last, WHOLE), (cut, codec)))
        return np.array(
            [score or 0.0 for score, known in zip(these, whole, strict=True) if known is not None]
        )

    def options(self) -> list[Option]:
        return [self.option(cut, codec) for cut, codec in self.trials.outcomes]

    def option(self, cut: int, codec: str) -> Option:
        outcomes, point = self.trials.outcomes[cut, codec], self.card.cuts[cut]
        right, right_before = self.scores(cut, codec), self.scores(self.trials.last, WHOLE)
        size, inner = float(np.mean(outcomes.sizes)), point.name not in (INPUT_CUT, OUTPUT_CUT)
        encode_s = self.times.codec(codec if inner else JPEG).encode_s.get(point.name, 0.0)
        return Option(
            cut=point.name,
            codec="arrays" if cut == 0 and self.card.recipe.inputs else self.names.get(codec, codec),
            bytes=size,
            ratio=4 * sum(map(math.prod, point.shapes)) / size if inner else None,
            device_s=self.times.layers(self.workload.backend).time_s[point.name] + encode_s,
            agreement=self.trials.agreement(cut, codec),
            accuracy=share(right) if len(right) else None,
            lost=loss(right_before, right) if len(right) and codec != WHOLE else None,
        )

    def profile(self, codec: str) -> Profile:
        """With this host's times, and the bytes and accuracy found here."""
        workload = self.workload.model_copy(update={"codec": codec})
        measured_with = None if self.hardware == ONE_CORE else str(self.hardware)
        if workload.images is None:
            return replace(
                assemble(workload, self.pipeline, self.paths, self.times), measured_with=measured_with
            )
        tried_every_cut = self.cuts == self.card.inner_cuts()
        paths = spread(self.paths, MOST_SIZE_RATIOS) if tried_every_cut else self.paths
        profile = assemble(workload, self.pipeline, paths, self.times)
        keys = [(0, input_codec_name(None if self.card.recipe.inputs else workload.sent_jpeg_quality))]
        keys += [(cut, codec) for cut in range(1, profile.last)] + [(profile.last, WHOLE)]
        cuts = list(profile.cuts)
        for cut, name in filter(self.trials.outcomes.__contains__, keys):
            found = self.option(cut, name)
            accuracy = found.accuracy.value if found.accuracy else None
            cuts[cut] = replace(
                cuts[cut], bytes=found.bytes, accuracy=accuracy, agreement=found.agreement.value
            )
        return replace(profile, cuts=tuple(cuts), measured_with=measured_with)
