"""Reads small tables as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from splitbed.errors import InputError

MAX_TABLE_BYTES = 256_000_000
SEPARATORS = ",;\t|"
# Titles and notes may stand above the header.
HEADER_WITHIN_ROWS = 20


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def cell(self, index: int | None) -> str:
        return self.cells[index] if index is not None and index < len(self.cells) else ""


def read_rows(path: Path) -> list[Row]:
    """Every row that is neither empty nor a comment."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_TABLE_BYTES // 10**6} MB for a table.")
        text = path.read_text(encoding="utf-8-sig")
        lines = [line for line in text[:100_000].splitlines() if line.strip()]
        separator = max(SEPARATORS[::-1], key=lambda mark: sum(mark in line for line in lines))
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: not a table in UTF-8 ({error}). Save it as CSV UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    return [row for row in rows if any(row.cells) and not row.cells[0].startswith("# ")]


def column(header: Row, names: Collection[str]) -> int | None:
    """The column with the first of these headings, whatever its letter case and separators."""
    headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header.cells]
    return next((headings.index(name) for name in names if name in headings), None)


def find_header(rows: list[Row], names: Collection[str]) -> Row | None:
    return next((row for row in rows[:HEADER_WITHIN_ROWS] if column(row, names) is not None), None)
