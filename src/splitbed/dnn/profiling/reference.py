"""The figures that ship for the built-in models. `benchmarks/reference.py` measures them.

Their times are those of one core of one host, so a node's `cpus` means the same core on every machine.
"""

import math
from pathlib import Path

import numpy as np

from splitbed.dnn.codecs.learned import UNTRAINED_CUTS_USE, codec_folder, graph_files, read_codec_card
from splitbed.dnn.files import Frozen, read_record
from splitbed.dnn.models.backends import backend_name
from splitbed.dnn.models.description import stated_by
from splitbed.dnn.models.folder import StoredModel
from splitbed.dnn.profiling.timing import CodecTimes, HostTimes, LayerTimes
from splitbed.scenario.workload import BUILTIN_MODELS, CLASSIFICATION, Workload
from splitbed.world.profile import INPUT_CUT

SHIPPED = Path(__file__).with_name("shipped")
# On the reference core. To encode and to decode a value, besides the convolutions:
VALUE_S = 9e-9, 7.5e-9
FLOP_S = 4.8e-12


class Timings(Frozen):
    format: int = 1
    input_shape: tuple[int, ...]
    layers: dict[str, LayerTimes]
    """By back end."""
    codecs: dict[str, CodecTimes]


class Agreement(Frozen):
    """How often the pretrained model keeps its answer on ImageNet images."""

    format: int = 1
    images: int
    jpeg: dict[int, float]
    """By quality, in rising order."""
    codecs: dict[str, dict[str, float]]
    """By codec and then by cut."""


def timings_file(model: str) -> Path:
    return SHIPPED / f"{model}-times.json"


def agreement_file(model: str) -> Path:
    return SHIPPED / f"{model}-agreement.json"


class ReferenceTimes:
    def __init__(self, model: StoredModel, timings: Timings) -> None:
        self._model, self._timings = model, timings

    def layers(self, backend: str) -> LayerTimes:
        return self._timings.layers[backend_name(self._model, backend)]

    def codec(self, codec: str) -> CodecTimes:
        return self._timings.codecs.get(codec) or self._estimated(codec)

    def _estimated(self, codec: str) -> CodecTimes:
        """A codec that users trained: the shipped one's time for a value, and ResNet18's for a FLOP."""
        folder, card = codec_folder(codec), self._model.card
        assert folder, "the other codecs are timed for every built-in model"
        trained, untrained = read_codec_card(folder).cuts, self._timings.codecs[UNTRAINED_CUTS_USE]
        encode_s, decode_s = dict(untrained.encode_s), dict(untrained.decode_s)
        for index, cut in enumerate(card.cuts):
            if cut.name in trained:
                values = sum(map(math.prod, cut.shapes))
                # The built-in models' tensors are (1, channels, ...), and a codec keeps their resolution.
                positions = math.prod(cut.shapes[0][2:])
                graphs = zip((encode_s, decode_s), VALUE_S, graph_files(folder, index), strict=True)
                for times_s, value_s, graph in graphs:
                    times_s[cut.name] = value_s * values + FLOP_S * 2 * positions * count_weights(graph)
        return CodecTimes(encode_s=encode_s, decode_s=decode_s)


def count_weights(graph: Path) -> int:
    """Those of its convolutions."""
    import onnx  # Slow to import, and seldom needed.

    return sum(math.prod(each.dims) for each in onnx.load(graph).graph.initializer if len(each.dims) > 1)


def fixed_times(model: StoredModel) -> ReferenceTimes | HostTimes:
    """A built-in architecture takes the reference times whatever its weights, fine-tuned ones included."""
    card = model.card
    for name, architecture in BUILTIN_MODELS.items():
        # After the dot, timm names the weights.
        if architecture.partition(".")[0] == card.recipe.architecture.partition(".")[0]:
            timings = read_record(timings_file(name), Timings)
            cuts = list(timings.layers["torch"].time_s)
            if (timings.input_shape, cuts) == (card.recipe.preprocess.shape, card.names):
                return ReferenceTimes(model, timings)
    return HostTimes(model)


def shipped_agreement(workload: Workload) -> dict[str, float]:
    """By lossy cut. Empty unless the built-in photos stand in for the images that the model was made for."""
    names = {architecture: name for name, architecture in BUILTIN_MODELS.items()}
    name = names.get(workload.model, workload.model)
    if workload.images or workload.weights != "pretrained" or name not in BUILTIN_MODELS:
        return {}
    changed = workload.kind not in (None, CLASSIFICATION) or stated_by(workload).keys() - {"classes"}
    if changed or not agreement_file(name).exists():
        return {}
    shipped = read_record(agreement_file(name), Agreement)
    by_cut = dict(shipped.codecs.get(workload.codec, {}))
    if quality := workload.sent_jpeg_quality:
        by_cut[INPUT_CUT] = round(
            float(np.interp(quality, list(shipped.jpeg), list(shipped.jpeg.values()))), 4
        )
    return by_cut
