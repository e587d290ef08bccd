"""Chooses what runs a model's segments.

ONNX Runtime is used wherever it gives torch's output: it is faster, and a node that does not import
torch starts sooner and takes less memory.
"""

from splitbed.dnn.models.card import segment_file
from splitbed.dnn.models.folder import StoredModel
from splitbed.dnn.models.graphs import Layers, device_layers, open_graph
from splitbed.dnn.models.hardware import ONE_CORE, Hardware, hardware_problems
from splitbed.errors import InputError


def backend_name(model: StoredModel, wanted: str) -> str:
    return "torch" if wanted == "torch" or model.card.onnx_problem else "onnxruntime"


def open_layers(model: StoredModel, wanted: str = "auto", hardware: Hardware = ONE_CORE) -> Layers:
    on_torch = backend_name(model, wanted) == "torch"
    if on_torch:
        model.card.recipe.check_torch_classifier("`backend: torch`")
    if problems := hardware_problems(hardware, on_torch):
        raise InputError(*problems)
    if on_torch:
        from splitbed.dnn.models.eager import eager_layers

        return eager_layers(model, hardware)
    files = [segment_file(model.folder, index) for index in range(len(model.card.cuts) - 1)]
    graphs = [open_graph(file, hardware) for file in files]
    return device_layers(graphs, hardware.accelerator) if hardware.on_gpu else Layers(graphs)
