"""The shipped ResNet18 codec against JPEG, on held-out ImageNet images.

FOLDER is a clone of github.com/EliSchwartz/imagenet-sample-images: one image for each class, named after
its synset. Images of even classes fit the codec and choose its steps, and those of odd classes test it.

    python benchmarks/compression_imagenet.py FOLDER               measure the shipped codec
    python benchmarks/compression_imagenet.py FOLDER --train OUT   make it again
"""

import argparse
import csv
import tempfile
from pathlib import Path

from splitbed.cli.model_output import Terminal
from splitbed.dnn.models.cache import stored_model
from splitbed.dnn.profiling.comparison import Comparison, Option
from splitbed.dnn.workload import workload_samples
from splitbed.scenario.workload import SHIPPED_CODEC, Workload

QUALITIES = (95, 90, 85, 75, 60, 45, 30)


def write_splits(folder: Path, table: Path) -> None:
    classes = stored_model(Workload()).card.recipe.aliases
    rows = [("path", "label", "split")]
    for path in sorted(folder.resolve().glob("n*.JPEG")):
        synset = path.name[:9]
        index = classes[synset]
        rows.append((str(path), synset, "test" if index % 2 else "valid" if index % 10 < 4 else "train"))
    with table.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def train(table: Path, out: Path, terminal: Terminal) -> None:
    from splitbed.training.vision.compress import Settings, compress
    from splitbed.training.vision.data import read_splits

    compress(
        Workload(), read_splits(table, terminal), out, Settings(fit_images=300, decoder_epochs=0), terminal
    )


def smallest_as_good(jpegs: list[Option], learned: Option, score: str) -> str:
    good = [jpeg for jpeg in jpegs if getattr(jpeg, score).value >= getattr(learned, score).value]
    if not good:
        return f"none up to quality {max(QUALITIES)}"
    best = min(good, key=lambda jpeg: jpeg.bytes)
    return f"{best.codec}, {best.bytes / learned.bytes:.1f}x the bytes"


def measure(table: Path, terminal: Terminal) -> None:
    workload = Workload(images=table)
    compared = Comparison(workload, [SHIPPED_CODEC], [], QUALITIES)
    for sample in terminal.track(workload_samples(workload), "Measuring"):
        compared.add(sample)
    terminal.show_options(compared)
    options = compared.options()
    jpegs = [option for option in options if option.codec.startswith("jpeg")]
    terminal.say("The smallest JPEG that is at least as good:")
    for option in options:
        if option.codec == SHIPPED_CODEC:
            scores = (
                f"{score}: {smallest_as_good(jpegs, option, score)}" for score in ("accuracy", "agreement")
            )
            terminal.say(f"{option.cut:10} {'; '.join(scores)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", type=Path, metavar="OUT")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "splits.csv"
        write_splits(arguments.folder, table)
        if arguments.train:
            train(table, arguments.train, Terminal())
        else:
            measure(table, Terminal())


if __name__ == "__main__":
    main()
