"""The kind of workload whose output is the objects in a frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from splitbed.dnn.kinds.annotations import read_annotations
from splitbed.dnn.kinds.api import Outputs, Sample, WorkloadKind
from splitbed.dnn.kinds.boxes import Floats, areas, overlaps, read_boxes, shared_areas

MATCH_FROM_IOU = 0.5
DECIMALS = 4

Objects = Sequence[Mapping[str, Any]]


class Detection(WorkloadKind):
    """The output is a list of `label`, `class`, `score` and `box`, the surest first.

    A box is [x0, y0, x1, y1] in fractions of the frame.
    """

    def finish(self, outputs: Outputs) -> Any:
        found = read_boxes(outputs, len(self.classes), self.min_score)
        corners = found.in_fractions(*self.input_size).round(DECIMALS).tolist()
        return [
            {
                "label": self.classes[index] if 0 <= index < len(self.classes) else str(index),
                "class": index,
                "score": round(score, DECIMALS),
                "box": box,
            }
            for index, score, box in zip(found.classes.tolist(), found.scores.tolist(), corners, strict=True)
        ]

    def score(self, output: Any, sample: Sample) -> float | None:
        """The frame's F1, over the classes that the truth covers."""
        if not isinstance(truth := sample.truth, dict):
            return None
        found = [each for each in output if truth["classes"] is None or each["class"] in truth["classes"]]
        return f1(found, truth["objects"], truth["ignored"])

    def agreement(self, output: Any, whole: Any) -> float:
        return f1(output, whole)

    def read_truth(self, path: Path, samples: Sequence[Sample]) -> Mapping[str, Any]:
        return read_annotations(path, samples, self.classes)


def corners_of(objects: Objects) -> Floats:
    return np.array([each["box"] for each in objects], float).reshape(-1, 4)


def same_class(these: Objects, those: Objects) -> Any:
    return np.equal.outer([each["class"] for each in these], [each["class"] for each in those])


def f1(found: Objects, wanted: Objects, ignored: Objects = ()) -> float:
    """As in COCO, each box in turn takes its best free match, and a stray one in a crowd is no fault."""
    corners, matches, strays = corners_of(found), 0, 0
    closeness = overlaps(corners, corners_of(wanted)) * same_class(found, wanted)
    covered = shared_areas(corners, corners_of(ignored)) * same_class(found, ignored)
    excused = (covered > MATCH_FROM_IOU * areas(corners)[:, None]).any(axis=1)
    for row, is_excused in zip(closeness, excused, strict=True):
        if row.max(initial=0) >= MATCH_FROM_IOU:
            closeness[:, row.argmax()] = 0
            matches += 1
        elif not is_excused:
            strays += 1
    total = matches + strays + len(wanted)
    return 2 * matches / total if total else 1.0
