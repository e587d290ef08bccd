"""Reads a CSV file that lists images and their labels."""

import csv
import os
import re
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from splitbed.dnn.datasets.tables import Row, column, find_header, read_rows
from splitbed.errors import InputError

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
    rows = read_rows(path)
    header = find_header(rows, PATH_HEADERS)
    if header is None:
        return [entry(path, row, 0, 1, None) for row in rows]
    names = header.cells
    files, labels, splits = (column(header, kind) for kind in (PATH_HEADERS, LABEL_HEADERS, SPLIT_HEADERS))
    if labels is None and any(name for index, name in enumerate(names) if index not in (files, splits)):
        raise InputError(f"{path}, line {header.line}: no column is headed `label`. Rename one of {names}.")
    return [entry(path, row, files, labels, splits) for row in rows if row.line > header.line]


def entry(table: Path, row: Row, files: int | None, labels: int | None, splits: int | None) -> Entry:
    name = row.cell(files).replace("\\", "/")
    # macOS and other systems spell accents in file names differently.
    spellings = [table.parent / each for each in (name, normalize("NFC", name), normalize("NFD", name))]
    image = next(filter(os.path.isfile, spellings), spellings[0])
    # Spreadsheets and pandas write a whole number in a column with gaps as 3.0.
    label = re.sub(r"^(\d+)[.,]0+$", r"\1", row.cell(labels))
    return Entry(image, label or None, row.cell(splits), row.line)


def write_manifest(path: Path, labels: dict[str, str | None]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("path", "label"), *labels.items()])
