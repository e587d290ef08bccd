"""Chooses what runs a model's segments.

ONNX Runtime is used wherever it gives torch's output: it is faster, and a node that does not import
torch starts sooner and takes less memory.
"""

from splitbed.dnn.models.card import segment_file
from splitbed.dnn.models.folder import StoredModel
from splitbed.dnn.models.graphs import Segment, open_graph


def backend_name(model: StoredModel, wanted: str) -> str:
    return "torch" if wanted == "torch" or model.card.onnx_problem else "onnxruntime"


def open_segments(model: StoredModel, wanted: str = "auto") -> list[Segment]:
    if backend_name(model, wanted) == "torch":
        from splitbed.dnn.models.eager import eager_segments

        return eager_segments(model)
    return [open_graph(segment_file(model.folder, index)) for index in range(len(model.card.cuts) - 1)]
