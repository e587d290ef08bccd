"""Fills page templates. Everything that goes into one is escaped."""

import math
from pathlib import Path
from typing import Any

import jinja2

from splitbed.scenario.specs import without_folders

# Okabe and Ito's colours, which stay apart for colour-blind readers, then four of Paul Tol's.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
    "#332288", "#999933", "#882255", "#44aa99",
)  # fmt: skip


def number(value: float | None) -> str:
    """Three significant digits, never in exponent form, and whole numbers in full."""
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    if isinstance(value, int) or abs(value) >= 99.95 or abs(value) < 1e-9:
        return f"{value:z,.0f}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("splitbed.results.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {"number": number, "without_folders": without_folders}


def render(template: str, path: Path, **values: Any) -> Path:
    page = _environment.get_template(template).render(values)
    try:
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError:
        # Half a page would pass for a report, and keep a full disk full.
        path.unlink(missing_ok=True)
        raise
    return path
