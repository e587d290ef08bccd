"""What cutting a model as an ONNX graph gives, beside transformers running it whole. On one thread."""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch

from splitbed.dnn.engine import Engine
from splitbed.dnn.images import PHOTOS
from splitbed.dnn.models.huggingface import load_module
from splitbed.scenario.workload import Workload

MODELS = {
    "resnet-50": ("hf:microsoft/resnet-50", None),
    "vit": ("hf:google/vit-base-patch16-224", None),
    "detr-small": ("hf:facebook/detr-resnet-50", (192, 256)),
    "detr-medium": ("hf:facebook/detr-resnet-50", (256, 320)),
    "detr": ("hf:facebook/detr-resnet-50", None),
}
ROUNDS = 3


def best_ms(step: Callable[[], object]) -> float:
    times_s = []
    for _ in range(ROUNDS):
        start_s = time.thread_time()
        step()
        times_s.append(time.thread_time() - start_s)
    return 1000 * min(times_s)


def measure(model: str, size: tuple[int, int] | None) -> str:
    engine = Engine(Workload(model=model, input_size=size, codec="raw"))
    module, image = load_module(model, pretrained=True)[0], engine.load((PHOTOS / "coffee.jpg").read_bytes())
    pixels = torch.from_numpy(engine.pipeline.input.tensors(image)[0])
    expected, error = module(pixels).logits.numpy(), 0.0
    for cut in range(engine.last):
        logits = engine.advance(engine.decode(engine.front(image, cut), cut), cut, engine.last)[0]
        error = max(error, np.abs(logits - expected).max() / np.abs(expected).max())
    ours_ms, theirs_ms = best_ms(lambda: engine.front(image, engine.last)), best_ms(lambda: module(pixels))
    height, width = engine.model.card.recipe.input_size
    figures = f"{engine.last - 1} | {error:.0e} | {ours_ms:.0f} | {theirs_ms:.0f}"
    return f"| `{model}` | {height} x {width} | {figures} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    print("| Model | Input | Inner cuts | Largest error | splitbed (ms) | transformers (ms) |")
    for name in parser.parse_args().models:
        print(measure(*MODELS[name]), flush=True)


if __name__ == "__main__":
    main()
