"""Streams the rows of a table as spreadsheets save it, in any locale."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from splitbed.errors import InputError
from splitbed.scenario.source import COMMENT, problem, shown, text_lines
from splitbed.scenario.traces.header import Header, split_lines

_MINUS = "\N{MINUS SIGN}"
_SPACING = " '\N{RIGHT SINGLE QUOTATION MARK}"
_FOOTERS = ("total", "grand total", "sum", "average")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}([{grouping}{_SPACING}]\d{{3}})+|\d*"
    return re.compile(rf"(?=.*\d)([-+]?)({whole})(?:[{decimal}](\d*))?([eE][-+]?\d+)?")


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def _plain(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).replace(_MINUS, "-").strip()
    return cell.removeprefix("'").removesuffix("\N{DEGREE SIGN}")


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_plain(cell)) for pattern in _NUMBERS.values())


class Table:
    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        self.header = header
        self.columns = header.columns

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Numbered rows as wide as the header, without blank rows, comments, totals and repeated headers."""
        header, width = self.header, len(self.header.cells)
        line = header.line

        def counted() -> Iterator[str]:
            nonlocal line
            for text in islice(text_lines(self.path), header.line, None):
                line += 1
                if not COMMENT.match(text):
                    yield text

        try:
            for cells in split_lines(counted(), header.separator):
                if cells == header.cells or not "".join(cells).strip() or cells[0].lower() in _FOOTERS:
                    continue
                if "".join(cells[width:]).strip():
                    message = f"{len(cells)} values for {width} columns; quote values that hold a separator"
                    raise problem(self.path, line, message)
                yield line, cells + [""] * (width - len(cells))
        except csv.Error as error:
            raise problem(self.path, line, f"not valid CSV ({error}); look for an unclosed quote") from None

    def number(self, line: int, cells: list[str], meaning: str) -> float:
        column = self.columns[meaning]
        try:
            value = self._parse(cells[column.index]) * column.scale
        except ValueError:
            raise self._not_a_number(line, cells, meaning) from None
        if not math.isfinite(value):
            raise self._not_a_number(line, cells, meaning)
        return value

    def _parse(self, cell: str) -> float:
        if self._decimal_mark == ".":
            try:
                return float(cell)
            except ValueError:
                pass
        match = _NUMBERS[self._decimal_mark].fullmatch(_plain(cell))
        if match is None:
            raise ValueError(cell)
        sign, whole, _, fraction, exponent = match.groups("")
        return float(f"{sign}0{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}")

    def _not_a_number(self, line: int, cells: list[str], meaning: str) -> InputError:
        column = self.columns[meaning]
        cell = cells[column.index]
        if not cell.strip():
            return problem(self.path, line, f"{column.name} is empty; fill it in or remove the row")
        remedy = "use one decimal mark throughout" if is_number(cell) else "correct it or remove the row"
        return problem(self.path, line, f"{column.name} is {shown(cell)}, not a number; {remedy}")

    @cached_property
    def _decimal_mark(self) -> str:
        """Taken from the first number that reads only one way: 1,234 may be a thousand or about one."""
        doubt = None
        meanings = [m for m in ("time", *(self.header.coordinates or ["rate"])) if m in self.columns]
        for line, cells in self.rows():
            for meaning in meanings:
                cell = _plain(cells[self.columns[meaning].index])
                if not _EITHER_WAY.fullmatch(cell):
                    marks = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]
                    if len(marks) == 1:
                        return marks[0]
                elif meaning in ("latitude", "longitude"):
                    return cell[-4]
                elif cell[-4] == "," or self.header.separator == ";":
                    doubt = doubt or (line, cell)
        if doubt:
            line, cell = doubt
            cause = f"the {cell[-4]!r} in {cell} may mark decimals or thousands"
            raise problem(self.path, line, f"{cause}; write {cell}0 or {cell.replace(cell[-4], '')}")
        return "."
