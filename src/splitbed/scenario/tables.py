"""The one reader of tables, as people, loggers and spreadsheets save them. pandas parses the rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from splitbed.scenario.source import MAX_POINTS, head, problem, shown, text_lines

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = ";\t|, "
_CELLS_AT_ONCE = 100_000
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBERS = {
    mark: re.compile(
        rf"(?=.*\d)([-+]?)([1-9]\d{{0,2}}(?:[{other} '\u2019]\d{{3}})+|\d*)(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}

RowTest = Callable[[list[str]], object]


def plain(heading: str) -> str:
    """A heading without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", heading.casefold())


def _tidy(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()
    return cell.removeprefix("'").removesuffix("\N{DEGREE SIGN}")


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_tidy(cell)) for pattern in _NUMBERS.values())


def _number(cell: str, mark: str) -> float:
    if not (match := _NUMBERS[mark].fullmatch(_tidy(cell))):
        return math.nan
    sign, whole, fraction, exponent = match.groups("")
    return float(f"{sign}0{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}")


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.replace('"', "").split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


class _Stream(io.TextIOBase):
    """Hands pandas the lines of an iterator."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines

    def read(self, size: int | None = -1) -> str:
        return "".join(islice(self._lines, 1_000))


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    line: int
    """Of the header or, without one, of the first row."""
    cells: list[str]
    """Those of that line."""
    headed: bool
    names: list[str]
    """What messages call each column."""
    comment: str

    def column(self, *headings: str) -> int | None:
        """The column with the first of these headings, compared as `plain`."""
        known = [plain(name) for name in self.names]
        return next((known.index(name) for name in map(plain, headings) if name in known), None)

    def chunks(self, columns: Sequence[int]) -> Iterator["pd.DataFrame"]:
        """Cells as text, by line and column number, without blank rows, comments and repeated headers."""
        import pandas as pd  # Slow to import, and most units read no table.

        width, lines = len(self.names), list[int]()
        try:
            with pd.read_csv(
                _Stream(self._text(lines)),
                sep=r"\s+" if self.separator == " " else self.separator,
                usecols=sorted({*columns, width}),
                index_col=False,
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
                chunksize=_CELLS_AT_ONCE // width + 1,
            ) as reader:
                for chunk in filter(len, reader):
                    chunk.index, chunk.columns = lines[: len(chunk)], chunk.columns.astype(int)
                    del lines[: len(chunk)]
                    if any((extra := chunk.iloc[:, -1]).tolist()):
                        cause = f"more values than the {width} columns"
                        remedy = "quote values that hold a separator, and write decimals with a point"
                        raise problem(self.path, extra[extra != ""].index[0], f"{cause}; {remedy}")
                    yield chunk.iloc[:, :-1]
        except pd.errors.ParserError:
            raise problem(self.path, None, "not valid CSV; look for an unclosed quote") from None

    def _text(self, lines: list[int]) -> Iterator[str]:
        """The rows under a header of numbers, one wider than the table. Notes the line of each."""
        yield self.separator.join(map(str, range(len(self.names) + 1))) + "\n"
        skipped = re.compile(rf'{self.comment}|(?:[\s,;|]|"")*+$').match
        numbered, spaced = (
            islice(enumerate(text_lines(self.path), 1), self.line - 1, None),
            self.separator == " ",
        )
        header = next(numbered)[1].strip() if self.headed else None
        for line, text in numbered:
            if "0" <= text[0] <= "9" or not (skipped(text) or text.strip("\ufeff \t\n") == header):
                if line > MAX_POINTS:
                    raise problem(self.path, line, f"over {MAX_POINTS:,} rows; export fewer")
                lines.append(line)
                yield text.replace('"', "") if spaced else text

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line, and a cell for every column."""
        for chunk in self.chunks(range(len(self.names))):
            for line, *cells in chunk.itertuples(name=None):
                yield line, [cell.strip() for cell in cells]

    @cached_property
    def first_row(self) -> list[str]:
        for _, cells in self.rows():
            return cells
        raise problem(self.path, self.line, "no rows follow the header; check that the export finished")

    def decimal_mark(self, columns: Sequence[int], small: Sequence[int] = ()) -> str:
        """From the first number that reads only one way. 1,234 does so only in the `small` columns."""
        doubt = None
        for chunk in self.chunks(columns):
            marked = chunk.loc[:, [bool(re.search("[.,]", "".join(chunk[i].tolist()))) for i in chunk]]
            for line, *cells in marked.itertuples(name=None):
                for column, cell in zip(marked, map(_tidy, cells), strict=True):
                    if not _EITHER_WAY.fullmatch(cell):
                        if len(marks := [mark for mark in _NUMBERS if _NUMBERS[mark].fullmatch(cell)]) == 1:
                            return marks[0]
                    elif column in small:
                        return cell[-4]
                    elif cell[-4] == "," or self.separator == ";":
                        doubt = doubt or (line, cell)
        if doubt:
            line, cell = doubt
            cause = f"the {cell[-4]!r} in {cell} may mark decimals or thousands"
            raise problem(self.path, line, f"{cause}; write {cell}0 or {cell.replace(cell[-4], '')}")
        return "."

    def numbers(self, cells: "pd.Series[str]", mark: str) -> NDArray[np.float64]:
        """A column of a chunk as finite numbers."""
        texts, values = cells.tolist(), None
        with suppress(ValueError):
            if mark == "." or "." not in "".join(texts):
                values = np.array(texts if mark == "." else [t.replace(",", ".") for t in texts], float)
        if values is None:
            values = np.array([_number(text, mark) for text in texts])
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            cause = f"{shown(texts[row])}, not a number" if texts[row].strip() else "empty"
            remedy = "use one decimal mark throughout" if is_number(texts[row]) else "correct it"
            name = self.names[int(str(cells.name))]
            raise problem(self.path, cells.index[row], f"{name} is {cause}; {remedy}")
        return values


def open_table(path: Path, is_header: RowTest, is_row: RowTest = any, comment: str = "# ") -> Table | None:
    """Starts at the first line that passes `is_header`, or else `is_row`. Lines above it are a title.

    `comment` is a pattern for the start of lines to pass over.
    """
    lines = head(path)
    for headed, passes in ((True, is_header), (False, is_row)):
        for number, line in enumerate(lines, 1):
            if not headed and re.match(comment, line):
                continue
            for separator in _separators(line):
                if passes(cells := split(line.lstrip("# ") if headed else line, separator)):
                    names = cells if headed else [f"column {n + 1}" for n in range(len(cells))]
                    return Table(path, separator, number, cells, headed, names, comment)
    return None


def _separators(line: str) -> Sequence[str]:
    """The likeliest first. Commas may be decimal marks, and spaces part of a name."""
    words = line.split()
    if len(words) > 1 and all(is_number(word) and word[-1] != "," for word in words[:20]):
        return "\t" if "\t" in line and re.search(r"\d[^\S\t]\d{3}\b", line) else " "
    return [*(mark for mark in _SEPARATORS[:-1] if mark in line), ",", " "]
