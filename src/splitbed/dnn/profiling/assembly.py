"""Puts a profile together: times that are fixed, and sizes and agreement that follow from the images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from splitbed.dnn.codecs.learned import codec_key
from splitbed.dnn.datasets.imageset import spread
from splitbed.dnn.files import Frozen, cache_path, kept, stamp
from splitbed.dnn.images import Preprocess, decode, fit, photo_paths
from splitbed.dnn.models.card import ModelCard
from splitbed.dnn.pipeline import Pipeline
from splitbed.dnn.profiling.reference import ReferenceTimes, shipped_agreement
from splitbed.dnn.profiling.timing import JPEG, PIXELS, HostTimes
from splitbed.dnn.profiling.trials import WHOLE, Trials, input_codec_name
from splitbed.scenario.workload import Workload
from splitbed.world.profile import INPUT_CUT, MOST_SIZE_RATIOS, OUTPUT_CUT, Cut, Profile

LOSSLESS = ("raw", PIXELS)
FEWEST_AGREEMENT_IMAGES, MOST_AGREEMENT_IMAGES = 48, 200
# A budget in FLOPs, unlike one in seconds, picks the same images on every host.
AGREEMENT_FLOPS = 5e12
# The budget and the fewest images for models cut as graphs: 48 would take a detector many minutes.
GRAPH_AGREEMENT = 2e12, 8


class Crossing(Frozen):
    """What comes of sending images across some cuts with one codec."""

    format: int = 1
    sizes: dict[str, list[int]]
    agreement: dict[str, float]


def assemble(
    workload: Workload, pipeline: Pipeline, paths: list[Path], times: ReferenceTimes | HostTimes
) -> Profile:
    card, quality = pipeline.model.card, workload.sent_jpeg_quality
    whole, inner = (crossing(workload, pipeline, paths, at_input) for at_input in (True, False))
    sizes, agreement = whole.sizes | inner.sizes, whole.agreement | inner.agreement
    layers = times.layers(workload.backend)
    image_times, feature_times = times.codec(JPEG if quality else PIXELS), times.codec(workload.codec)
    cuts = []
    for point in card.cuts:
        codec = image_times if point.name == INPUT_CUT else feature_times
        each_size = np.array(sizes.get(point.name, [0]))
        mean_size = float(each_size.mean())
        cuts.append(
            Cut(
                point.name,
                point.flops,
                time_s=layers.time_s[point.name],
                bytes=mean_size,
                encode_s=codec.encode_s.get(point.name, 0.0),
                decode_s=codec.decode_s.get(point.name, 0.0),
                agreement=agreement.get(point.name, 1.0),
                size_ratios=tuple((each_size / mean_size).round(3).tolist()) if np.ptp(each_size) else None,
            )
        )
    on_host = times if isinstance(times, HostTimes) else HostTimes(pipeline.model)
    cuts[-1] = replace(cuts[-1], encode_s=on_host.finish_s(pipeline), size_ratios=None)
    recipe = card.recipe
    return Profile(
        recipe.name,
        Path(workload.codec).name,
        tuple(cuts),
        input_codec=None if recipe.inputs else input_codec_name(quality),
        input_size=recipe.input_size
        if recipe.cut_as_graph and not recipe.inputs
        else workload.height_and_width,
    )


def crossing(workload: Workload, pipeline: Pipeline, paths: list[Path], at_input: bool) -> Crossing:
    """The input and the inner cuts are kept apart, so that a new codec for one leaves the other."""
    card = pipeline.model.card
    quality = None if card.recipe.inputs else workload.sent_jpeg_quality
    codec = input_codec_name(quality) if at_input else workload.codec
    cuts = [0] if at_input else card.inner_cuts()
    names = {cut: card.names[cut] for cut in cuts}
    shipped = {name: value for name, value in shipped_agreement(workload).items() if name in names.values()}
    count = 0 if shipped or codec in LOSSLESS else agreement_images(card, cuts)
    sized, judged = spread(paths, MOST_SIZE_RATIOS), spread(paths, count)
    crops = count if workload.images is None and card.recipe.trained and not card.recipe.inputs else 0

    def tried(inputs: Iterator[Any], sizes_only: bool = False) -> Trials:
        trials = Trials(pipeline, [] if at_input else [codec], cuts, [quality] if at_input else [])
        for prepared in inputs:
            trials.add(prepared, sizes_only=sizes_only)
        return trials

    def measure() -> Crossing:
        judge_these = judged == sized and not crops
        trials = tried(map(pipeline.read, sized), sizes_only=not judge_these)
        sizes = {name: trials.outcomes[cut, codec].sizes for cut, name in names.items()}
        sizes[OUTPUT_CUT] = trials.outcomes[trials.last, WHOLE].sizes
        if not count:
            return Crossing(sizes=sizes, agreement={})
        if not judge_these:
            trials = tried(
                photo_crops(crops, card.recipe.preprocess) if crops else map(pipeline.read, judged)
            )
        agreement = {name: round(trials.agreement(cut, codec).value, 4) for cut, name in names.items()}
        return Crossing(sizes=sizes, agreement=agreement)

    files = [stamp(path) for path in sized + judged]
    key = card.fingerprint, card.cuts, codec if at_input else codec_key(codec), crops, files, pipeline.key()
    found = kept(cache_path("crossings", *key), Crossing, measure)
    return Crossing(sizes=found.sizes, agreement=found.agreement | shipped)


def agreement_images(card: ModelCard, cuts: Sequence[int]) -> int:
    total = card.cuts[-1].flops
    flops = total + sum(total - card.cuts[cut].flops for cut in cuts)
    budget, fewest = (
        GRAPH_AGREEMENT if card.recipe.cut_as_graph else (AGREEMENT_FLOPS, FEWEST_AGREEMENT_IMAGES)
    )
    return int(np.clip(budget / max(flops, 1), fewest, MOST_AGREEMENT_IMAGES))


def photo_crops(count: int, preprocess: Preprocess) -> Iterator[Image.Image]:
    """Four photos cannot show a change in one answer of ten. Parts of them can."""
    photos = [decode(path.read_bytes()) for path in photo_paths()]
    # The legacy generator's stream never changes.
    draws = np.random.RandomState(0).random_sample((count, 4))
    for index, (size, across, down, mirrored) in enumerate(draws):
        photo = photos[index % len(photos)]
        side = round(min(photo.size) * (0.6 + 0.4 * size))
        left, top = round(across * (photo.width - side)), round(down * (photo.height - side))
        crop = photo.crop((left, top, left + side, top + side))
        yield fit(ImageOps.mirror(crop) if mirrored < 0.5 else crop, preprocess)
