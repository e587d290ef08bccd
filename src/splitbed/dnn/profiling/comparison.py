"""Compares codecs at every cut, beside JPEG: bytes, device time, accuracy and agreement."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from splitbed.dnn.codecs.learned import SHIPPED, read_codec_card
from splitbed.dnn.datasets.imageset import spread
from splitbed.dnn.images import read_image
from splitbed.dnn.models.cache import stored_model
from splitbed.dnn.profiling.assembly import assemble
from splitbed.dnn.profiling.scoring import Estimate, loss, share
from splitbed.dnn.profiling.timing import JPEG, HostTimes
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
    """Feed it images with `add`. Times are this host's, for a built-in model too."""

    def __init__(
        self,
        workload: Workload,
        codecs: Sequence[str],
        cuts: Sequence[str],
        jpeg_qualities: Iterable[int] = JPEG_QUALITIES,
    ) -> None:
        self.workload, self.model = workload, stored_model(workload)
        self.card, self.times = self.model.card, HostTimes(self.model)
        self.names = short_names(list(dict.fromkeys(codecs)))
        self.cuts = self.card.inner_cuts(cuts)
        qualities = sorted({*jpeg_qualities, workload.jpeg_quality}, reverse=True)
        self.trials = Trials(self.model, codecs, self.cuts, qualities)
        self.paths: list[Path] = []
        self.labels: list[int | None] = []

    def add(self, path: Path, label: int | None) -> None:
        self.trials.add(read_image(path, self.card.recipe.preprocess))
        self.paths.append(path)
        self.labels.append(label)

    def options(self) -> list[Option]:
        return [self.option(cut, codec) for cut, codec in self.trials.outcomes]

    def option(self, cut: int, codec: str) -> Option:
        outcomes, point = self.trials.outcomes[cut, codec], self.card.cuts[cut]
        known = np.array([label is not None for label in self.labels])
        labels = np.array(self.labels)[known]
        right = np.array(outcomes.answers)[known] == labels
        right_before = np.array(self.trials.whole_answers)[known] == labels
        size, inner = float(np.mean(outcomes.sizes)), point.name not in (INPUT_CUT, OUTPUT_CUT)
        encode_s = self.times.codec(codec if inner else JPEG).encode_s.get(point.name, 0.0)
        return Option(
            cut=point.name,
            codec=self.names.get(codec, codec),
            bytes=size,
            ratio=4 * sum(map(math.prod, point.shapes)) / size if inner else None,
            device_s=self.times.layers(self.workload.backend).time_s[point.name] + encode_s,
            agreement=self.trials.agreement(cut, codec),
            accuracy=share(right) if known.any() else None,
            lost=loss(right_before, right) if known.any() and codec != WHOLE else None,
        )

    def profile(self, codec: str) -> Profile:
        """With this host's times, and the bytes and accuracy found here."""
        workload = self.workload.model_copy(update={"codec": codec})
        if workload.images is None:
            return assemble(workload, self.model, self.paths, self.times)
        tried_every_cut = self.cuts == self.card.inner_cuts()
        paths = spread(self.paths, MOST_SIZE_RATIOS) if tried_every_cut else self.paths
        profile = assemble(workload, self.model, paths, self.times)
        keys = [(0, input_codec_name(workload.sent_jpeg_quality))]
        keys += [(cut, codec) for cut in range(1, profile.last)] + [(profile.last, WHOLE)]
        cuts = list(profile.cuts)
        for cut, name in filter(self.trials.outcomes.__contains__, keys):
            found = self.option(cut, name)
            accuracy = found.accuracy.value if found.accuracy else None
            cuts[cut] = replace(
                cuts[cut], bytes=found.bytes, accuracy=accuracy, agreement=found.agreement.value
            )
        return replace(profile, cuts=tuple(cuts))
