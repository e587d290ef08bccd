"""Measures the figures that ship for the built-in models, and writes them into the package.

    python benchmarks/reference.py times [MODEL ...]
    python benchmarks/reference.py agreement FOLDER [MODEL ...]

New times change every twin result: take them on a quiet host, and say so in the changelog. FOLDER is a
clone of github.com/EliSchwartz/imagenet-sample-images. Only its odd classes are used, as the shipped codec
never saw them.
"""

import argparse
from pathlib import Path

from splitbed.dnn.files import write_record
from splitbed.dnn.models.backends import backend_name
from splitbed.dnn.models.cache import stored_model
from splitbed.dnn.pipeline import Pipeline
from splitbed.dnn.profiling.comparison import default_codecs
from splitbed.dnn.profiling.reference import Agreement, Timings, agreement_file, timings_file
from splitbed.dnn.profiling.timing import JPEG, PIXELS, time_codec, time_layers
from splitbed.dnn.profiling.trials import Trials, input_codec_name
from splitbed.errors import InputError
from splitbed.scenario.workload import BUILTIN_MODELS, Workload

LAYERS_BUDGET_S, CODEC_BUDGET_S = 10.0, 2.0
QUALITIES = (1, 5, 10, 20, 30, 50, 75, 90, 95, 100)


def measure_times(name: str) -> None:
    workload = Workload(model=name)
    try:
        model = stored_model(workload)
    except InputError:
        print(f"{name}: its weights cannot be had, so it is timed with random ones")
        workload = Workload(model=name, weights="random")
        model = stored_model(workload)
    layers = {
        backend_name(model, each): time_layers(model, each, LAYERS_BUDGET_S) for each in ("auto", "torch")
    }
    codecs = {
        codec: time_codec(model, codec, CODEC_BUDGET_S)
        for codec in (JPEG, PIXELS, "raw", *default_codecs(workload))
    }
    write_record(
        timings_file(name),
        Timings(input_shape=model.card.recipe.preprocess.shape, layers=layers, codecs=codecs),
    )
    print(name, *(f"{backend} {1000 * times.time_s['output']:.1f} ms" for backend, times in layers.items()))


def measure_agreement(name: str, folder: Path) -> None:
    workload = Workload(model=name)
    pipeline, codecs = Pipeline(workload), default_codecs(workload)
    card, paths = pipeline.model.card, sorted(folder.glob("n*.JPEG"))[1::2]
    trials = Trials(pipeline, codecs, card.inner_cuts(), QUALITIES)
    for path in paths:
        trials.add(pipeline.read(path))
    jpeg = {quality: trials.agreement(0, input_codec_name(quality)).value for quality in QUALITIES}
    by_codec = {
        codec: {card.names[cut]: trials.agreement(cut, codec).value for cut in card.inner_cuts()}
        for codec in codecs
    }
    write_record(agreement_file(name), Agreement(images=len(paths), jpeg=jpeg, codecs=by_codec))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="figures", required=True)
    times, agreement = commands.add_parser("times"), commands.add_parser("agreement")
    agreement.add_argument("folder", type=Path)
    for command in (times, agreement):
        command.add_argument("models", nargs="*", default=list(BUILTIN_MODELS))
    arguments = parser.parse_args()
    for name in arguments.models:
        if arguments.figures == "times":
            measure_times(name)
        else:
            measure_agreement(name, arguments.folder)


if __name__ == "__main__":
    main()
