"""The kind of workload whose output is one class."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from splitbed.dnn.kinds.api import Outputs, Sample, WorkloadKind
from splitbed.errors import InputError


def class_scores(outputs: Outputs) -> NDArray[Any] | None:
    """`logits`, or else the first output, if it is one row of at least two scores."""
    scores = outputs.get("logits", next(iter(outputs.values()))).squeeze()
    return scores if scores.ndim == 1 and len(scores) > 1 else None


class Classification(WorkloadKind):
    """The output is the index of the class with the highest score."""

    def finish(self, outputs: Outputs) -> Any:
        if (scores := class_scores(outputs)) is None:
            raise InputError(
                f"the model gives {outputs}, which is not one row of class scores. Use `detection`, or "
                "a class of your own: `splitbed workload new` writes one."
            )
        return int(scores.argmax())

    def score(self, output: Any, sample: Sample) -> float | None:
        return None if sample.label is None else float(output == sample.label)

    def read_truth(self, path: Path, samples: Sequence[Sample]) -> Mapping[str, Any]:
        raise InputError(
            "a classifier's labels are class folders or a CSV file in `images`. Remove this key."
        )
