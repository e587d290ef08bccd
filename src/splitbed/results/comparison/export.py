"""Writes a comparison's tables, figures and report."""

import base64
import io
from pathlib import Path

from matplotlib.figure import Figure

from splitbed.results.comparison.analysis import Comparison
from splitbed.results.comparison.design import plain
from splitbed.results.comparison.figures import PLATES, Plotter
from splitbed.results.comparison.latex import to_latex
from splitbed.results.comparison.sheet import paper_settings
from splitbed.results.comparison.style import DEFAULT_STYLE, Style
from splitbed.results.comparison.text_tables import (
    differences_table,
    gains_table,
    logged_table,
    main_metrics,
    means_table,
    nodes_table,
    stretches_table,
    workloads_table,
)
from splitbed.results.report.render import render
from splitbed.results.tables import export_csv

MAX_LISTED_RUNS = 200


def export(comparison: Comparison, folder: Path, style: Style = DEFAULT_STYLE) -> Path:
    """Returns the report's path."""
    runs = comparison.runs()
    export_csv(runs, folder / "runs.csv")
    export_csv(comparison.table(), folder / "table.csv")
    export_csv(comparison.differences(), folder / "differences.csv")
    export_csv(comparison.stretches(), folder / "stretches.csv")
    metrics = style.metrics or main_metrics(comparison)
    means, differences = means_table(comparison, metrics), differences_table(comparison, metrics)
    gains = gains_table(comparison, metrics)
    for name, table in {"table": means, "differences": differences, "gains": gains}.items():
        (folder / f"{name}.tex").write_text(to_latex(table, style.width_in), encoding="utf-8")

    for name in PLATES:
        (folder / f"{name}.pdf").unlink(missing_ok=True)
    plates = []
    with paper_settings():
        for plate in Plotter(comparison, style).plates():
            plate.figure.savefig(folder / f"{plate.name}.pdf")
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
        gains=gains,
        workloads=workloads_table(comparison, style.metrics),
        logged=logged_table(comparison),
        nodes=nodes_table(comparison),
        stretches=stretches_table(comparison),
        plates=plates,
        width_in=style.width_in,
        left_out=runs[runs.left_out != ""].head(MAX_LISTED_RUNS).to_dict("records"),
    )


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
