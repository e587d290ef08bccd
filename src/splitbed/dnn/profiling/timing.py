"""Times a model's layers and its codecs on this host, each once, on the built-in photos.

No time depends on a workload's images or on another codec, so changing those leaves it as it was.
"""

import platform
import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate

import numpy as np
import psutil

from splitbed.dnn.codecs.learned import codec_key, open_codecs
from splitbed.dnn.codecs.payloads import HEADER, decode_image, encode_features, encode_image
from splitbed.dnn.files import Frozen, cache_path, kept
from splitbed.dnn.images import normalise, photo_paths, read_image
from splitbed.dnn.models.backends import backend_name, open_layers
from splitbed.dnn.models.folder import StoredModel
from splitbed.dnn.models.graphs import Tensors

JPEG, PIXELS = "jpeg", "pixels"
TIMED_JPEG_QUALITY = 90
MIN_ROUNDS, MAX_ROUNDS = 10, 300
LAYERS_BUDGET_S, CODEC_BUDGET_S = 3.0, 1.0
# Other work on the host only ever adds time, through shared caches, so a low quantile is the steady one.
QUANTILE = 0.1

Step = Callable[[], object]


class LayerTimes(Frozen):
    format: int = 1
    time_s: dict[str, float]
    """From the input to each cut."""


class CodecTimes(Frozen):
    """At each cut that the codec serves."""

    format: int = 1
    encode_s: dict[str, float]
    decode_s: dict[str, float]


def steady_times_s(steps: Sequence[Step], budget_s: float) -> list[float]:
    """The steps take turns, so a busy spell touches a few rounds of each, and not every round of one."""
    rounds: list[list[float]] = []
    deadline_s = time.thread_time() + budget_s
    while len(rounds) < MIN_ROUNDS or (
        len(rounds) < MAX_ROUNDS * budget_s and time.thread_time() < deadline_s
    ):
        rounds.append([cpu_time_s(step) for step in steps])
    return np.quantile(rounds, QUANTILE, axis=0).tolist()


def cpu_time_s(step: Step) -> float:
    """The thread's CPU time does not count waiting for a core."""
    start_s = time.thread_time()
    step()
    return time.thread_time() - start_s


def time_layers(model: StoredModel, backend: str, budget_s: float = LAYERS_BUDGET_S) -> LayerTimes:
    preprocess = model.card.recipe.preprocess
    image = read_image(photo_paths()[0], preprocess)
    steps: list[Step] = [partial(normalise, image, preprocess)]
    tensors = [normalise(image, preprocess)]
    for segment in open_layers(model, backend).segments:
        steps.append(partial(segment, tensors))
        tensors = segment(tensors)
    _, *times_s = accumulate(steady_times_s(steps, budget_s))
    return LayerTimes(time_s=dict(zip(model.card.names, [0.0, *times_s], strict=True)))


def time_codec(model: StoredModel, codec: str, budget_s: float = CODEC_BUDGET_S) -> CodecTimes:
    """`codec` is a workload's, JPEG or PIXELS. Times are means over the photos."""
    whole = codec in (JPEG, PIXELS)
    names = model.card.names[:1] if whole else model.card.names[1:-1]
    steps = image_steps(model, codec) if whole else feature_steps(model, codec)
    times_s = np.reshape(steady_times_s(steps, budget_s), (len(photo_paths()), len(names), 2)).mean(axis=0)
    encode_s, decode_s = (dict(zip(names, column, strict=True)) for column in times_s.T.tolist())
    return CodecTimes(encode_s=encode_s, decode_s=decode_s)


def image_steps(model: StoredModel, codec: str) -> list[Step]:
    """Encoding and then decoding, for each photo."""
    preprocess = model.card.recipe.preprocess
    steps: list[Step] = []
    for path in photo_paths():
        image = read_image(path, preprocess)
        encode = partial(encode_image, image, TIMED_JPEG_QUALITY if codec == JPEG else None)
        payload = memoryview(encode())
        steps += [encode, partial(decode_image, payload[0], payload[HEADER.size :], preprocess)]
    return steps


def feature_steps(model: StoredModel, codec: str) -> list[Step]:
    """Encoding and then decoding, for each photo at each inner cut."""
    preprocess = model.card.recipe.preprocess
    codecs, segments = open_codecs(codec, model.card), open_layers(model).segments
    steps: list[Step] = []
    for path in photo_paths():
        tensors: Tensors = [normalise(read_image(path, preprocess), preprocess)]
        for cut, at_cut in codecs.items():
            tensors = segments[cut - 1](tensors)
            encode = partial(encode_features, at_cut, tensors, cut)
            steps += [encode, partial(at_cut.decode, memoryview(encode())[HEADER.size :])]
    return steps


class HostTimes:
    """This host's times for a model, kept from when each was first asked for."""

    def __init__(self, model: StoredModel) -> None:
        self._model, card = model, model.card
        self._folder = cache_path("times", platform.node(), psutil.cpu_count(), card.fingerprint, card.cuts)

    def layers(self, backend: str) -> LayerTimes:
        path = self._folder / backend_name(self._model, backend)
        return kept(path, LayerTimes, lambda: time_layers(self._model, backend))

    def codec(self, codec: str) -> CodecTimes:
        name = codec if codec in (JPEG, PIXELS) else codec_key(codec)
        return kept(self._folder / name, CodecTimes, lambda: time_codec(self._model, codec))

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
