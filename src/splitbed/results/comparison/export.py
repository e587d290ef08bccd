"""Writes a comparison's tables, figures and report."""

import base64
import io
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from splitbed.results.comparison.analysis import Comparison
from splitbed.results.comparison.design import plain
from splitbed.results.comparison.figures import PLATES, STYLE, Plotter
from splitbed.results.comparison.text_tables import (
    differences_table,
    main_metrics,
    means_table,
    nodes_table,
    stretches_table,
    to_latex,
    workloads_table,
)
from splitbed.results.report.render import render
from splitbed.results.tables import export_csv

MAX_LISTED_RUNS = 200


def export(comparison: Comparison, folder: Path) -> Path:
    """Returns the report's path."""
    runs = comparison.runs()
    export_csv(runs, folder / "runs.csv")
    export_csv(comparison.table(), folder / "table.csv")
    export_csv(comparison.differences(), folder / "differences.csv")
    export_csv(comparison.stretches(), folder / "stretches.csv")
    metrics = main_metrics(comparison)
    means, differences = means_table(comparison, metrics), differences_table(comparison, metrics)
    (folder / "table.tex").write_text(to_latex(means), encoding="utf-8")
    (folder / "differences.tex").write_text(to_latex(differences), encoding="utf-8")

    for name in PLATES:
        (folder / f"{name}.pdf").unlink(missing_ok=True)
    plates = []
    with matplotlib.rc_context(STYLE):
        for plate in Plotter(comparison).plates():
            plate.figure.savefig(folder / f"{plate.name}.pdf")
            # The first save has placed everything, and placing is most of the cost.
            plate.figure.set_layout_engine("none")
            plates.append((plate, _data_url(plate.figure)))

    origins = [outcome.provenance for outcome in comparison.outcomes if outcome.provenance]
    return render(
        "comparison.html",
        folder / "report.html",
        comparison=comparison,
        baseline=plain(comparison.design.baseline),
        counted=len(origins),
        runtimes=sorted({origin.runtime for origin in origins}),
        hosts=sorted({str(origin.host) for origin in origins}),
        means=means,
        differences=differences,
        workloads=workloads_table(comparison),
        nodes=nodes_table(comparison),
        stretches=stretches_table(comparison),
        plates=plates,
        left_out=runs[runs.left_out != ""].head(MAX_LISTED_RUNS).to_dict("records"),
    )


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
