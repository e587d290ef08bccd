"""Sets a table in LaTeX within a given width. It needs only the booktabs package."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from splitbed.results.comparison.style import TEX_PT_PER_IN
from splitbed.results.comparison.text_tables import Cell, Table
from splitbed.results.comparison.wrapping import pieces, wrap

_FONT_PT = 8
_GAP_PT = 8
_BOLD_STRETCH = 1.16
# Computer Modern at 8 pt, rounded up. Times and Libertine are narrower.
_WIDTHS_EM = {
    character: em
    for characters, em in {
        ".,:;'![]|il": 0.3,
        " fj": 0.36,
        "()Irst": 0.42,
        "cez": 0.48,
        "0123456789agoJ/$*": 0.54,
        "bdhknpquvxyS-_\N{EN DASH}": 0.6,
        "BCEFLPTZw": 0.77,
        "ADGHKNOQRUVXY&+=<>±\N{MINUS SIGN}": 0.84,
        "m%#": 0.89,
    }.items()
    for character in characters
}
_WIDEST_EM = 1.1

_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's end, these would be read as its options.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "\N{MINUS SIGN}": "$-$",
        "\N{EN DASH}": "--",
    }
    | {character: "\\" + character for character in "&%$#_{}"}
)


def to_latex(table: Table, width_in: float) -> str:
    """Long labels wrap, and metrics that do not fit go on in a block below. Cells with a verdict are bold."""
    width_pt = width_in * TEX_PT_PER_IN
    table = table.tight()
    widths_pt = _fitted_widths_pt(table, width_pt)
    blocks = _blocks(table, widths_pt, width_pt)
    columns_pt = _columns_pt(blocks, widths_pt)
    alignment = "l" * table.label_columns + "r" * (len(columns_pt) - table.label_columns)
    lines = [
        rf"{{\fontsize{{{_FONT_PT}}}{{{_FONT_PT + 1.5}}}\selectfont",
        rf"\setlength{{\tabcolsep}}{{{_GAP_PT / 2}pt}}%",
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
    ]
    for block in blocks:
        titles = [wrap(table.header[c], pt, _width_pt) for c, pt in zip(block, columns_pt, strict=False)]
        depth = max(map(len, titles))
        lines.append(r"\toprule" if block is blocks[0] else r"\midrule[\heavyrulewidth]")
        lines += _lines([[""] * (depth - len(title)) + list(map(_escaped, title)) for title in titles])
        lines.append(r"\midrule")
        for row in table.rows:
            lines += _lines([_cell_lines(row[c], pt) for c, pt in zip(block, columns_pt, strict=False)])
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}%", ""])


def _escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def _cell_lines(cell: Cell, width_pt: float) -> list[str]:
    lines = map(_escaped, wrap(cell.text, width_pt, _width_pt))
    return [rf"\textbf{{{line}}}" if cell.verdict else line for line in lines]


def _lines(cells: Sequence[Sequence[str]]) -> list[str]:
    return [" & ".join(parts) + r" \\" for parts in zip_longest(*cells, fillvalue="")]


def _width_pt(text: str) -> float:
    return _FONT_PT * sum(_WIDTHS_EM.get(character, _WIDEST_EM) for character in text)


def _span_pt(widths_pt: Sequence[float]) -> float:
    return sum(widths_pt) + _GAP_PT * (len(widths_pt) - 1)


def _fitted_widths_pt(table: Table, width_pt: float) -> list[float]:
    """Each column is as wide as its cells or its title's longest word, but labels give way to figures."""
    widths_pt = [
        max(
            [min(_width_pt(piece.strip()), width_pt / 4) for piece in pieces(title)]
            + [_width_pt(row[c].text) * (_BOLD_STRETCH if row[c].verdict else 1) for row in table.rows]
        )
        for c, title in enumerate(table.header)
    ]
    labels_pt, figures_pt = widths_pt[: table.label_columns], widths_pt[table.label_columns :]
    beside_all_pt = width_pt - _GAP_PT - _span_pt(figures_pt)
    beside_two_pt = width_pt - _GAP_PT - _span_pt([figures_pt[0], *sorted(figures_pt[1:])[-2:]])
    room_pt = max(beside_all_pt, min(beside_two_pt, 0.4 * width_pt), width_pt / 4)
    while _span_pt(labels_pt) > room_pt and (widest_pt := max(labels_pt)) > 3 * _FONT_PT:
        labels_pt = [min(label_pt, widest_pt - 1) for label_pt in labels_pt]
    return labels_pt + figures_pt


def _blocks(table: Table, widths_pt: list[float], width_pt: float) -> list[list[int]]:
    """The columns of the fewest blocks that fit. Each repeats the labels and the count that follows them."""
    repeated = list(range(table.label_columns + 1))
    metrics = list(range(len(repeated), len(table.header)))
    blocks = [repeated]
    for count in range(1, len(metrics) + 1):
        size = math.ceil(len(metrics) / count)
        blocks = [repeated + metrics[start : start + size] for start in range(0, len(metrics), size)]
        if _span_pt(_columns_pt(blocks, widths_pt)) <= width_pt:
            break
    return blocks


def _columns_pt(blocks: list[list[int]], widths_pt: list[float]) -> list[float]:
    stacked = zip_longest(*([widths_pt[column] for column in block] for block in blocks), fillvalue=0.0)
    return [max(column_pt) for column_pt in stacked]
