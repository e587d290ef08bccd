"""Commands for users' own models, images and codecs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from splitbed.errors import InputError

if TYPE_CHECKING:
    from splitbed.scenario.workload import Workload

commands = typer.Typer()

MAX_TEST_IMAGES = 2000
OPTION_FOR_KEY = {"workload.model": "MODEL", "`weights: random`": "`--weights random`", "workload.": "--"}

Model = Annotated[
    str,
    typer.Argument(
        help="resnet18, vgg11, vgg19, alexnet, mobilenetv2, timm:NAME, file.py:factory or a folder."
    ),
]
Images = Annotated[Path, typer.Argument(help="A folder of class folders, or a CSV file of path and label.")]
Weights = Annotated[str, typer.Option(help="pretrained, random, a safetensors file or a state dict.")]
Cuts = Annotated[list[str] | None, typer.Option("--cut", help="Only this cut. May be repeated.")]
Device = Annotated[str, typer.Option(help="auto uses a CUDA GPU where there is one. Or cpu, cuda:1, ...")]
Seed = Annotated[int, typer.Option(min=0, max=2**32)]


class Encoder(StrEnum):
    light = "light"
    paper = "paper"


class Backend(StrEnum):
    auto = "auto"
    torch = "torch"


@contextmanager
def named_as_options() -> Iterator[None]:
    """The same checks serve scenario files, so they name scenario keys."""
    try:
        yield
    except InputError as error:
        problems = error.problems
        for key, option in OPTION_FOR_KEY.items():
            problems = [problem.replace(key, option, 1) for problem in problems]
        raise InputError(*problems) from error


def workload_of(**keys: Any) -> "Workload":
    from splitbed.scenario.workload import Workload

    return Workload.model_validate(keys)


@commands.command()
def profile(
    model: Model = "resnet18",
    images: Annotated[Path | None, typer.Option(help="Default: the built-in photos.")] = None,
    weights: Weights = "pretrained",
    codecs: Annotated[
        list[str] | None,
        typer.Option("--codec", help="May be repeated. Default: int8, int4 and, where it fits, learned."),
    ] = None,
    cuts: Cuts = None,
    limit: Annotated[int, typer.Option(min=1, help="Use at most this many images, evenly spread.")] = 100,
    jpeg_quality: Annotated[int, typer.Option(min=1, max=100, help="Of the profiles' `input` cut.")] = 90,
    backend: Annotated[Backend, typer.Option(help="What to time the layers on.")] = Backend.auto,
    retime: Annotated[
        bool, typer.Option("--retime", help="Time the model again. Later runs of your own model use that.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Default: a new folder under runs/.")] = None,
) -> None:
    """Measure bytes, device time and accuracy for each cut and codec, beside JPEG."""
    from splitbed.cli.model_output import Terminal
    from splitbed.dnn.datasets.imageset import spread
    from splitbed.dnn.files import claim_folder
    from splitbed.dnn.profiling import comparison
    from splitbed.dnn.profiling.reporting import save_comparison
    from splitbed.dnn.workload import check_workload, workload_samples

    with named_as_options():
        workload = workload_of(
            model=model, weights=weights, images=images, jpeg_quality=jpeg_quality, backend=backend.value
        )
        if problems := check_workload(workload):
            raise InputError(*problems)
        chosen = [workload_of(codec=codec).codec for codec in codecs or comparison.default_codecs(workload)]
        compared = comparison.Comparison(workload, chosen, cuts or [])
        out = out or Path("runs") / time.strftime("profile-%Y%m%d-%H%M%S")
        claim_folder(out)
        if retime:
            compared.times.forget()
        terminal = Terminal()
        for sample in terminal.track(spread(workload_samples(workload), limit), "Measuring"):
            compared.add(sample.path, sample.label)
        terminal.show_options(compared)
        terminal.show_core(compared)
        for path in save_comparison(compared, out):
            terminal.say(f"Wrote {path}")


@commands.command()
def finetune(
    model: Model,
    images: Images,
    out: Annotated[Path, typer.Option(help="The model folder to write. An interrupted run goes on from it.")],
    weights: Weights = "pretrained",
    epochs: Annotated[int, typer.Option(min=1)] = 10,
    learning_rate: Annotated[
        float, typer.Option(min=1e-8, max=1, help="Of the backbone, at its peak.")
    ] = 5e-4,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Fit a pretrained model to your own labelled images."""
    from splitbed.cli.model_output import Terminal
    from splitbed.training.vision import finetune as tuning

    terminal = Terminal()
    settings = tuning.Settings(epochs, learning_rate, seed, device)
    with named_as_options():
        report = tuning.finetune(workload_of(model=model, weights=weights), images, out, settings, terminal)
    terminal.show_confusion(report.classes, report.confusion)
    terminal.say(
        f"Kept epoch {report.kept_epoch}. "
        f"Test accuracy: {report.test_accuracy} % on {report.test_images} images.\n"
        f"Wrote {out}. Give it as workload.model, or to `splitbed compress`."
    )


@commands.command()
def compress(
    model: Model,
    images: Images,
    out: Annotated[Path, typer.Option(help="The codec folder to write. An interrupted run goes on from it.")],
    weights: Weights = "pretrained",
    cuts: Cuts = None,
    encoder: Annotated[Encoder, typer.Option(help="paper is MOCI's, with three 3x3 layers.")] = Encoder.light,
    budget: Annotated[float, typer.Option(min=0, max=100, help="Points of accuracy that may be lost.")] = 2.0,
    fit_images: Annotated[int, typer.Option(min=2, help="Training images to use, at most.")] = 256,
    epochs: Annotated[int, typer.Option(min=1, help="Of the paper's encoder.")] = 10,
    decoder_epochs: Annotated[int, typer.Option(min=0, help="0 is quicker, but sends more bytes.")] = 2,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Train a codec for each cut, as small as the accuracy budget allows."""
    from splitbed.cli.model_output import Terminal
    from splitbed.dnn.datasets.imageset import spread
    from splitbed.dnn.profiling.comparison import Comparison
    from splitbed.dnn.profiling.reporting import save_comparison
    from splitbed.dnn.workload import as_samples
    from splitbed.training.vision import compress as training
    from splitbed.training.vision.data import read_splits

    terminal = Terminal()
    settings = training.Settings(
        tuple(cuts or ()), encoder.value, budget, fit_images, epochs, decoder_epochs, seed, device
    )
    with named_as_options():
        workload = workload_of(model=model, weights=weights, images=images)
        splits = read_splits(images, terminal)
        training.compress(workload, splits, out, settings, terminal)
        compared = Comparison(workload, [str(out.resolve())], settings.cuts)
        for sample in terminal.track(as_samples(spread(splits.test, MAX_TEST_IMAGES), workload), "Testing"):
            compared.add(sample.path, sample.label)
    terminal.show_options(compared)
    save_comparison(compared, out / "test")
    terminal.say(f"Wrote {out}. Give it as workload.codec.")
