"""Reads a table of measured splits: a row for each run of a model, cut at one place."""

from pathlib import Path

import numpy as np
import pandas as pd

from splitbed.errors import InputError
from splitbed.scenario.keys import suggest
from splitbed.scenario.source import problem, shown
from splitbed.scenario.tables import Table, open_table, plain
from splitbed.scenario.traces.columns import NOT_A_ROW

MAX_ROWS = 200_000
NAMES = ["cut", "device", "server"]
SETUP = ["device", "clock_mhz", "server"]
CONFIGURATION = [*SETUP, "cut"]
TIMES = ["device_ms", "server_ms", "transfer_ms", "latency_ms"]
_MOST = {"clock_mhz": 1e6, "bytes": 2e9, "energy_j": 1e6} | dict.fromkeys(TIMES, 600_000.0)
# Each heading, with the quantity that it gives and the factor to that quantity's unit.
_HEADINGS = (
    {name: (name, 1.0) for name in [*NAMES, *_MOST]}
    | {time.replace("_ms", "_s"): (time, 1e3) for time in TIMES}
    | {"clock_ghz": ("clock_mhz", 1e3), "energy_mj": ("energy_j", 1e-3)}
    | {"kb": ("bytes", 1e3), "kib": ("bytes", 1024.0)}
)
_ROUNDING = 0.05

Columns = dict[str, tuple[int, float]]
"""By quantity: its column and its factor."""


def _renamings(columns: str | None) -> dict[str, str]:
    """Our heading and the file's, from `cut=layer,device_ms=edge time`."""
    pairs = (entry.partition("=") for entry in (columns or "").split(",") if entry.strip())
    return {ours.strip().lower(): theirs.strip() for ours, _, theirs in pairs}


def open_splits(path: Path, columns: str | None) -> Table | None:
    """None if the table has no column of cuts."""
    heading = plain(_renamings(columns).get("cut", "cut"))

    def is_header(cells: list[str]) -> bool:
        # A title such as "Cut times of the board" has the word too, but only between spaces.
        known = {*map(plain, _HEADINGS), *map(plain, _renamings(columns).values())}
        return heading in map(plain, cells) and (len(known & {*map(plain, cells)}) > 1 or len(cells) == 1)

    def names_cuts(cells: list[str]) -> bool:
        return heading in map(plain, cells)

    for test in (is_header, names_cuts):
        if table := open_table(path, test, lambda _: False, NOT_A_ROW):
            return table
    if "cut" in _renamings(columns):
        raise problem(path, 1, f"no column is headed {shown(_renamings(columns)['cut'])}; correct --columns")
    return None


def _find_columns(table: Table, columns: str | None) -> Columns:
    renamed, found = _renamings(columns), Columns()
    for ours, theirs in renamed.items():
        if ours not in _HEADINGS or not theirs:
            raise InputError(
                f"--columns {shown(ours)}: write NAME=HEADING, with a NAME of {', '.join(_HEADINGS)}"
            )
        if (index := table.column(theirs)) is None:
            raise problem(
                table.path, table.line, f"no column is headed {shown(theirs)}; {suggest(theirs, table.names)}"
            )
        found[_HEADINGS[ours][0]] = index, _HEADINGS[ours][1]
    for heading, (quantity, factor) in _HEADINGS.items():
        if sum(plain(name) == plain(heading) for name in table.names) > 1:
            raise problem(table.path, table.line, f"two columns are headed {heading}; remove or rename one")
        if (index := table.column(heading)) is not None and index not in (
            taken for taken, _ in found.values()
        ):
            found.setdefault(quantity, (index, factor))
    needed = ["device_ms", *["server_ms"] * ("latency_ms" in found)]
    if missing := [name for name in needed if name not in found]:
        remedy = f"head it so, or name it with --columns '{missing[0]}=HEADING'"
        raise problem(table.path, table.line, f"needs a column {missing[0]}; {remedy}")
    return found


def _names(cells: "pd.Series[str]") -> "pd.Series[str]":
    """One spelling for a name, however it was typed in each row."""
    return cells.str.normalize("NFKC").str.split().str.join(" ").str.casefold().str.rstrip(".")


def read_splits(table: Table, columns: str | None) -> pd.DataFrame:
    """Indexed by line, with every quantity as a column. What was not measured is NaN, or a clock of 0."""
    found = _find_columns(table, columns)
    amounts = [name for name in _MOST if name in found]
    mark, parts, count = table.decimal_mark([found[name][0] for name in amounts]), [], 0
    for chunk in table.chunks([index for index, _ in found.values()]):
        if (count := count + len(chunk)) > MAX_ROWS:
            raise problem(
                table.path, None, f"over {MAX_ROWS:,} rows; keep fewer repeats of each configuration"
            )
        part = pd.DataFrame(np.nan, chunk.index, list(_MOST))
        for name in NAMES:
            part[name] = _names(chunk[found[name][0]]) if name in found else ""
        for name in amounts:
            cells = chunk[found[name][0]]
            cells = cells if name == "device_ms" else cells[cells.str.strip() != ""]
            part.loc[cells.index, name] = table.numbers(cells, mark) * found[name][1]
        parts.append(part)
    if not parts:
        raise problem(table.path, table.line, "no rows follow the header; check that the export finished")
    rows = pd.concat(parts).fillna({"clock_mhz": 0.0})
    _check(table.path, rows)
    # Whatever else a task waited for belongs to the network, so the total is the better witness.
    rest_ms = (rows.latency_ms - rows.device_ms - rows.server_ms.fillna(0)).clip(lower=0)
    rows["transfer_ms"] = rest_ms.where(rows.server_ms.notna()).fillna(rows.transfer_ms)
    rows["latency_ms"] = rows.latency_ms.fillna(rows.device_ms + rows.server_ms + rows.transfer_ms)
    return rows


def _check(path: Path, rows: pd.DataFrame) -> None:
    clocked = (rows.clock_mhz > 0).groupby(rows.device).transform("any")
    stages_ms = rows.device_ms + rows.server_ms.fillna(0)
    faults = {
        "the cut is empty; name it, or remove the row": rows.cut == "",
        "the device is empty; name it in every row": (rows.device == "") & bool((rows.device != "").any()),
        **{
            f"{name} must be from 0 to {most:,.0f}; correct it or its unit": (rows[name] < 0)
            | (rows[name] > most)
            for name, most in _MOST.items()
        },
        "this device has a clock in other rows; give it here too": clocked & (rows.clock_mhz == 0),
        "latency_ms is less than device_ms and server_ms together; check their units": (
            rows.latency_ms < (1 - _ROUNDING) * stages_ms
        ),
    }
    for message, wrong in faults.items():
        if wrong.any():
            raise problem(path, int(rows.index[wrong][0]), message)
