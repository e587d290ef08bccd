"""How the model commands show their progress and results."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.table import Table

    from splitbed.dnn.profiling.comparison import Comparison

MAX_CONFUSION_CLASSES = 20
PIPE_WIDTH = 200

Step = TypeVar("Step")


class Terminal:
    def __init__(self) -> None:
        from rich.console import Console

        self.console = Console(markup=False, highlight=False, emoji=False)
        if not self.console.is_terminal:
            self.console.width = PIPE_WIDTH

    def track(self, steps: Sequence[Step], description: str) -> Iterable[Step]:
        from rich.progress import track

        if not self.console.is_terminal:
            return steps
        return track(steps, description, console=self.console, transient=True)

    def say(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)

    def show_confusion(self, classes: Sequence[str], counts: list[list[int]]) -> None:
        if len(classes) > MAX_CONFUSION_CLASSES:
            self.say("The confusion matrix is too wide to show. It is in the folder's report.json.")
            return
        table = new_table(["True class \\ predicted"], [str(index) for index in range(len(classes))])
        for index, (name, row) in enumerate(zip(classes, counts, strict=True)):
            table.add_row(f"{index} {name}", *map(str, row))
        self.console.print(table)

    def show_options(self, compared: "Comparison") -> None:
        from splitbed.dnn.profiling.trials import WHOLE

        labelled = len(compared.scores(compared.trials.last, WHOLE))
        scores = (
            ["Accuracy %" if compared.pipeline.gives_class_index else "Score %", "Points lost"]
            if labelled
            else []
        )
        table = new_table(["Cut", "Codec"], ["Bytes", "Ratio", "Device ms", "Agree %", *scores])
        for option in compared.options():
            ratio = f"{option.ratio:,.0f}x" if option.ratio else ""
            cells = [option.cut, option.codec, f"{option.bytes:,.0f}", ratio, f"{1000 * option.device_s:.1f}"]
            cells.append(f"{100 * option.agreement.value:.1f}")
            table.add_row(*cells, *(str(each or "") for each in (option.accuracy, option.lost) if labelled))
        self.console.print(table)
        note = (
            f"{labelled} of them count towards accuracy, with 95 % intervals"
            if labelled
            else "none has a label"
        )
        self.say(f"{len(compared.paths)} images; {note}. Ratios are against float32 features.")
        for warning in compared.card.warnings:
            self.say(f"Warning: {warning}")

    def show_core(self, compared: "Comparison") -> None:
        from splitbed.dnn.models.hardware import ONE_CORE
        from splitbed.dnn.profiling.reference import ReferenceTimes, fixed_times

        fixed, backend = fixed_times(compared.model), compared.workload.backend
        if compared.hardware != ONE_CORE:
            self.say(f"Times are elapsed ones, with {compared.hardware}. They suit a node's device_profile.")
        elif isinstance(fixed, ReferenceTimes):
            whole_s = max(fixed.layers(backend).time_s.values())
            self.say(
                f"Times are this host's. Runs use the reference core's ({1000 * whole_s:.1f} ms for the "
                "whole model), unless workload.profile names one of these files."
            )
        else:
            self.say("Times are this host's, and runs use them. `--retime` measures them again.")


def new_table(words: list[str], numbers: list[str]) -> "Table":
    from rich.table import Column, Table

    return Table(
        *words, *(Column(heading, justify="right", overflow="fold") for heading in numbers), box=None
    )
