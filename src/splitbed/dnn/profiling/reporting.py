"""Writes a comparison of codecs as a table, a figure and a profile for each codec."""

import json
from dataclasses import asdict
from pathlib import Path

from matplotlib.figure import Figure

from splitbed.dnn.profiling.comparison import Comparison, Option
from splitbed.dnn.profiling.profiles import save_profile
from splitbed.dnn.profiling.trials import WHOLE
from splitbed.world.profile import INPUT_CUT


def save_comparison(compared: Comparison, folder: Path) -> list[Path]:
    folder.mkdir(exist_ok=True)
    options = compared.options()
    table, figure = folder / "options.json", folder / "options.png"
    record = {"images": len(compared.paths), "options": [asdict(option) for option in options]}
    table.write_text(json.dumps(record, indent=1), encoding="utf-8")
    plot_options(options, compared.card.recipe.name, figure)
    profiles = {folder / f"profile-{compared.names[codec]}.json": codec for codec in compared.names}
    for path, codec in profiles.items():
        save_profile(compared.profile(codec), path)
    return [table, figure, *profiles]


def plot_options(options: list[Option], title: str, path: Path) -> None:
    """Bytes, device time and accuracy against the cut. JPEG and the whole model are level lines."""
    labelled = options[0].accuracy is not None
    inner = [option for option in options if option.cut != INPUT_CUT and option.codec != WHOLE]
    levels = [option for option in options if option not in inner]
    figure = Figure(figsize=(8, 9), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = figure.subplots(3, sharex=True)
    for codec in dict.fromkeys(option.codec for option in inner):
        mine = [option for option in inner if option.codec == codec]
        for panel, values in zip(panels, zip(*map(measures, mine), strict=True), strict=True):
            panel.plot([option.cut for option in mine], values, marker="o", label=codec)
    for rank, option in enumerate(levels):
        style = "-" if option.codec == WHOLE else (0, (6, 2) + (1, 2) * rank)
        for panel, value in zip(panels, measures(option), strict=True):
            if value > 0:
                panel.axhline(value, color="0.3", linewidth=1, linestyle=style, label=option.codec)
    panels[0].set(yscale="log", ylabel="Bytes sent")
    panels[1].set(ylabel="Device time (ms)")
    panels[2].set(ylabel="Accuracy (%)" if labelled else "Agreement with the whole model (%)", xlabel="Cut")
    panels[2].tick_params(axis="x", labelrotation=60)
    for panel in panels:
        panel.grid(alpha=0.3)
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=150)


def measures(option: Option) -> tuple[float, float, float]:
    return option.bytes, 1000 * option.device_s, 100 * (option.accuracy or option.agreement).value
