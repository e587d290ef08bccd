"""Reads a CSV file that lists images and their labels."""

import csv
import os
import re
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from splitbed.scenario.source import problem
from splitbed.scenario.tables import open_table, plain

PATH_HEADERS = ("path", "file", "filename", "filepath", "image", "imagepath", "imagefile", "imagename")
LABEL_HEADERS = ("label", "labels", "class", "classname", "category", "target", "diagnosis")
SPLIT_HEADERS = ("split", "subset", "set", "dataset")


@dataclass(frozen=True)
class Entry:
    path: Path
    label: str | None
    split: str
    line: int


def read_manifest(path: Path) -> list[Entry]:
    """Columns are found by their headers. Without headers they are the path, then the label."""
    table = open_table(path, lambda cells: any(plain(cell) in PATH_HEADERS for cell in cells))
    if table is None:
        return []
    columns: list[int | None] = [0, 1 if len(table.names) > 1 else None, None]
    if table.headed:
        columns = [table.column(*kind) for kind in (PATH_HEADERS, LABEL_HEADERS, SPLIT_HEADERS)]
        if columns[1] is None and any(name for index, name in enumerate(table.names) if index not in columns):
            raise problem(path, table.line, f"no column is headed `label`; rename one of {table.names}")
    return [
        entry(path, line, *("" if index is None else cells[index] for index in columns))
        for line, cells in table.rows()
    ]


def entry(table: Path, line: int, name: str, label: str, split: str) -> Entry:
    name = name.replace("\\", "/")
    # macOS and other systems spell accents in file names differently.
    spellings = [table.parent / each for each in (name, normalize("NFC", name), normalize("NFD", name))]
    image = next(filter(os.path.isfile, spellings), spellings[0])
    # Spreadsheets and pandas write a whole number in a column with gaps as 3.0.
    label = re.sub(r"^(\d+)[.,]0+$", r"\1", label)
    return Entry(image, label or None, split, line)


def write_manifest(path: Path, labels: dict[str, str | None]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("path", "label"), *labels.items()])
