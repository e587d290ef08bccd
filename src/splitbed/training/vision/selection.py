"""Chooses the coarsest quantiser step that keeps a cut within the accuracy budget on validation images."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.special import softmax

from splitbed.dnn.codecs.entropy import LIMIT
from splitbed.dnn.codecs.learned import Learned
from splitbed.dnn.codecs.payloads import HEADER, FeatureCodec
from splitbed.dnn.engine import Engine
from splitbed.dnn.images import normalise
from splitbed.dnn.models.graphs import OnnxGraph, Tensors
from splitbed.training.vision.autoencoder import Exported, Part, export
from splitbed.training.vision.data import disk_array

CLOSE_ENOUGH = 1.15
# One-sided, 95 %.
CONFIDENCE_Z = 1.645
# The finest step still leaves room in the entropy coder's alphabet for values this many deviations out.
HEADROOM = 4


@dataclass(frozen=True)
class Trial:
    bytes: float
    lost_points: float
    """Of top-1 accuracy."""
    risk_points: float
    """An upper bound on the mean fall in the probability given to the right class."""

    def within(self, budget_points: float) -> bool:
        """On few images top-1 moves in whole points and by luck, so the smooth measure must hold too."""
        return max(self.lost_points, self.risk_points) <= budget_points


class Validation:
    """Holds the validation images' features at one cut, and moves only forwards."""

    def __init__(self, engine: Engine, pixels: NDArray[np.uint8], labels: list[int | None]) -> None:
        self.engine, self.cut = engine, 0
        self.features = [disk_array(pixels.shape, np.float32)]
        for index, planes in enumerate(pixels):
            image = Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
            self.features[0][index] = normalise(image, engine.preprocess)
        self.count = len(pixels)
        self.whole = self.shares([self.finish(self.tensors(index)) for index in range(self.count)])
        # Without a label, the whole model's answer counts as right.
        answers = self.whole.argmax(1)
        self.labels = np.array([answers[i] if label is None else label for i, label in enumerate(labels)])

    def tensors(self, index: int) -> Tensors:
        return [np.asarray(tensor[index : index + 1]) for tensor in self.features]

    def finish(self, tensors: Tensors) -> NDArray[np.float32]:
        return self.engine.advance(tensors, self.cut, self.engine.last)[0]

    def shares(self, scores: list[NDArray[np.float32]]) -> NDArray[np.float32]:
        joined = np.concatenate(scores)
        already = (joined >= 0).all() and np.allclose(joined.sum(1), 1, atol=1e-3)
        return joined if already else softmax(joined, axis=1)

    def move_to(self, cut: int) -> None:
        shapes = self.engine.model.card.cuts[cut].shapes
        moved = [disk_array((self.count, *shape[1:]), np.float32) for shape in shapes]
        for index in range(self.count):
            for into, tensor in zip(
                moved, self.engine.advance(self.tensors(index), self.cut, cut), strict=True
            ):
                into[index] = tensor[0]
        self.features, self.cut = moved, cut

    def trial(self, codec: FeatureCodec) -> Trial:
        sizes, scores = [], []
        for index in range(self.count):
            body = b"".join(codec.encode(self.tensors(index)))
            sizes.append(HEADER.size + len(body))
            scores.append(self.finish(codec.decode(body)))
        shares, rows = self.shares(scores), np.arange(self.count)
        lost = (self.whole.argmax(1) == self.labels).mean() - (shares.argmax(1) == self.labels).mean()
        falls = self.whole[rows, self.labels] - shares[rows, self.labels]
        risk = falls.mean() + CONFIDENCE_Z * falls.std() / math.sqrt(self.count)
        return Trial(float(np.mean(sizes)), 100 * float(lost), 100 * float(risk))


@dataclass(frozen=True)
class Choice:
    exported: Exported
    trial: Trial


def all_steps(parts: list[Part]) -> tuple[float, float]:
    """From the finest step to one that sends next to nothing."""
    coarse = 2 * max(float(part.transform.deviations.max()) for part in parts) + 1e-6
    return coarse / 2 * HEADROOM / LIMIT, coarse


def choose_step(
    parts: list[Part], validation: Validation, budget_points: float, steps: tuple[float, float]
) -> Choice | None:
    """The coarsest step between the two that is good enough, or None.

    Top-1 rises and falls by luck and would mislead a bisection. So that follows the smooth measure, and the
    step then shrinks until top-1 holds too.
    """

    def attempt(step: float) -> Choice:
        exported = export(parts, step)
        codec = Learned(OnnxGraph(exported.encoder), OnnxGraph(exported.decoder), exported.trained)
        return Choice(exported, validation.trial(codec))

    fine, coarse = steps
    best = None
    while coarse / fine > CLOSE_ENOUGH:
        step = math.sqrt(fine * coarse)
        if (choice := attempt(step)).trial.risk_points <= budget_points:
            fine, best = step, choice
        else:
            coarse = step
    while best and not best.trial.within(budget_points):
        fine /= CLOSE_ENOUGH
        best = attempt(fine) if fine >= steps[0] else None
    return best
