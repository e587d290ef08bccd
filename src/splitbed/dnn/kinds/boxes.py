"""Reads boxes from the output tensors of the common families of detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splitbed.dnn.kinds.api import Outputs
from splitbed.errors import InputError

Floats = NDArray[np.floating[Any]]

# Those of Ultralytics, whose raw outputs these serve.
SUPPRESS_FROM_IOU, MOST_BOXES = 0.7, 300
# A fraction may pass 1 at the frame's edge, but no box in pixels ends this near the corner.
LARGEST_FRACTION = 2


@dataclass(frozen=True)
class Boxes:
    corners: Floats
    """Rows of x0, y0, x1, y1, in pixels of the model's input or in fractions of it."""
    scores: Floats
    classes: NDArray[Any]

    def take(self, which: NDArray[Any] | Sequence[int]) -> "Boxes":
        return Boxes(self.corners[which], self.scores[which], self.classes[which])

    def in_fractions(self, height: int, width: int) -> Floats:
        in_pixels = self.corners.max(initial=0) > LARGEST_FRACTION
        return (self.corners / ([width, height] * 2 if in_pixels else 1)).clip(0, 1)


def read_boxes(outputs: Outputs, class_count: int, min_score: float) -> Boxes:
    """Those of at least `min_score`, the surest first. `class_count` is 0 if the classes have no names."""
    for reader in (from_queries, from_lists, from_rows):
        if found := reader(outputs, class_count):
            return surest(found, min_score)
    if found := from_grid(outputs, class_count):
        return without_overlaps(surest(found, min_score))
    raise InputError(
        f"the model gives {outputs}, which is not logits and pred_boxes, nor boxes, scores and labels, nor "
        "YOLO's output for these `classes`. Subclass splitbed.Detection, and override `finish`."
    )


def holds_boxes(outputs: Outputs, class_count: int) -> bool:
    """Whether they can be nothing else. A lone tensor could be, unless its size fits the classes."""
    readers = (from_queries, from_lists, *((from_rows, from_grid) if class_count else ()))
    return any(reader(outputs, class_count) for reader in readers)


def surest(boxes: Boxes, min_score: float) -> Boxes:
    order = np.argsort(-boxes.scores, kind="stable")
    return boxes.take(order[boxes.scores[order] >= min_score])


def from_centres(rows: Floats) -> Floats:
    centres, sizes = rows[:, :2].astype(np.float64), rows[:, 2:4].astype(np.float64)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def from_queries(outputs: Outputs, class_count: int) -> Boxes | None:
    """DETR's: a softmax whose last class is no object. Its successors have a sigmoid for each class."""
    logits, centres = outputs.get("logits", outputs.get("pred_logits")), outputs.get("pred_boxes")
    if logits is None or centres is None or logits.ndim != 3:
        return None
    logits = logits[0].astype(np.float64)
    if logits.shape[1] == class_count:
        shares = 0.5 + 0.5 * np.tanh(logits / 2)
    elif logits.shape[1] == class_count + 1:
        shares = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))[:, :-1]
    else:
        raise InputError(
            f"workload.classes: the model has {logits.shape[1]} logits for a box, and {class_count} class "
            "names. Name every class, but leave out DETR's last, which stands for no object."
        )
    return Boxes(from_centres(centres[0]), shares.max(axis=1), shares.argmax(axis=1))


def from_lists(outputs: Outputs, class_count: int) -> Boxes | None:
    """torchvision's, and the like. An export often loses the names, and then shape and type tell."""

    def named(*words: str) -> str | None:
        return next((name for name in outputs if any(word in name.lower() for word in words)), None)

    boxes, scores, labels = named("box"), named("score", "conf"), named("label", "class")
    if not (boxes and scores and labels) and len(outputs) == 3:
        by_rank = sorted(outputs, key=lambda name: (outputs[name].ndim, outputs[name].dtype.kind == "f"))
        labels, scores, boxes = by_rank
        if outputs[labels].dtype.kind not in "iu" or outputs[scores].dtype.kind != "f":
            return None
    if not (boxes and scores and labels) or outputs[boxes].shape[-1:] != (4,):
        return None
    corners = outputs[boxes].reshape(-1, 4).astype(np.float64)
    if not len(corners) == outputs[scores].size == outputs[labels].size:
        return None
    if boxes.startswith("detection_boxes"):  # TensorFlow's, which put y first.
        corners = corners[:, [1, 0, 3, 2]]
    return Boxes(corners, outputs[scores].ravel(), outputs[labels].ravel().astype(int))


def from_rows(outputs: Outputs, class_count: int) -> Boxes | None:
    """YOLO's with suppression built in: a row of corners, score and class for each box."""
    rows = next(iter(outputs.values()))
    if len(outputs) > 1 or rows.ndim != 3 or rows.shape[2] != 6 or (rows[0, :, 5] % 1).any():
        return None
    return Boxes(rows[0, :, :4].astype(np.float64), rows[0, :, 4], rows[0, :, 5].astype(int))


def from_grid(outputs: Outputs, class_count: int) -> Boxes | None:
    """YOLO's raw one, from version 8: a column of centre, size and class scores for each place."""
    grid = next(iter(outputs.values()))
    if not class_count or grid.ndim != 3 or grid.shape[1] != 4 + class_count:
        return None
    return Boxes(from_centres(grid[0, :4].T), grid[0, 4:].max(axis=0), grid[0, 4:].argmax(axis=0))


def without_overlaps(boxes: Boxes) -> Boxes:
    """Non-maximum suppression within each class, of boxes that come surest first."""
    left, kept = np.arange(len(boxes.scores)), list[int]()
    while len(left) and len(kept) < MOST_BOXES:
        best, left = left[0], left[1:]
        kept.append(best)
        apart = overlaps(boxes.corners[[best]], boxes.corners[left])[0] <= SUPPRESS_FROM_IOU
        left = left[apart | (boxes.classes[left] != boxes.classes[best])]
    return boxes.take(kept)


def areas(corners: Floats) -> Floats:
    return (corners[..., 2:] - corners[..., :2]).clip(0).prod(axis=-1)


def shared_areas(these: Floats, those: Floats) -> Floats:
    starts = np.maximum(these[:, None, :2], those[None, :, :2])
    return areas(np.concatenate([starts, np.minimum(these[:, None, 2:], those[None, :, 2:])], axis=-1))


def overlaps(these: Floats, those: Floats) -> Floats:
    """Intersection over union, of each pair."""
    shared = shared_areas(these, those)
    return shared / np.maximum(areas(these)[:, None] + areas(those)[None] - shared, 1e-12)
