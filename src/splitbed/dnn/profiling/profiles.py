"""Profile files, and the times of a real device laid over a profile."""

import math
import re
from dataclasses import replace
from pathlib import Path

from splitbed.dnn.datasets.tables import Row, column, find_header, read_rows
from splitbed.dnn.files import atomically
from splitbed.dnn.models.card import ModelCard
from splitbed.errors import InputError
from splitbed.world.profile import INPUT_CUT, Profile

MAX_PROFILE_BYTES = 4_000_000
AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")

DeviceCosts = dict[str, tuple[float, float | None]]
"""Seconds to run up to each cut and encode there, and watts meanwhile."""


def save_profile(profile: Profile, path: Path) -> None:
    with atomically(path) as scratch:
        scratch.write_text(profile.to_json(), encoding="utf-8")


def load_profile(path: Path) -> Profile:
    try:
        if path.stat().st_size > MAX_PROFILE_BYTES:
            raise InputError(f"over the limit of {MAX_PROFILE_BYTES // 10**6} MB for a profile.")
        return Profile.from_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `splitbed profile --out` writes a profile.") from error
    except InputError as error:
        raise InputError(*(f"{path}: {problem}" for problem in error.problems)) from error


def model_cuts(profile: Profile, card: ModelCard) -> list[int]:
    """Where each of a profile's cuts lies among the model's."""
    known = [card.names.index(name) for name in profile.names if name in card.names]
    if len(known) < len(profile.names) or known != sorted(known):
        raise InputError(
            f"workload.profile: its cuts ({', '.join(profile.names)}) are not those of {card.recipe.name} "
            f"({', '.join(card.names)}). Run it in the twin, or make one with `splitbed profile`."
        )
    return known


def read_device_costs(path: Path) -> DeviceCosts:
    """From a profile that `splitbed profile` wrote on the device, or a table of cut, time_ms and power_w."""
    if path.suffix.lower() == ".json":
        profile = load_profile(path)
        return {cut.name: (profile.device_work_s(i), cut.power_w) for i, cut in enumerate(profile.cuts)}
    rows = read_rows(path)
    header = find_header(rows, ["cut"])
    if header is None or (times := column(header, ["timems", "devicems"])) is None:
        raise InputError(f"{path}: needs the columns cut and time_ms, and may have power_w.")
    names, powers = column(header, ["cut"]), column(header, ["powerw"])
    costs: DeviceCosts = {}
    for row in rows[rows.index(header) + 1 :]:
        name = row.cell(names).casefold()
        if not name:
            raise InputError(f"{path}, line {row.line}: the cut is empty. Name it, or remove the row.")
        if name in costs:
            raise InputError(f"{path}, line {row.line}: {name} is listed twice. Keep one row for each cut.")
        if len(row.cells) > len(header.cells) and any(row.cells[len(header.cells) :]):
            raise InputError(
                f"{path}, line {row.line}: more cells than headings. Write decimals with a point."
            )
        costs[name] = number(path, row, times) / 1000, number(path, row, powers) if row.cell(powers) else None
    return costs


def number(path: Path, row: Row, index: int | None) -> float:
    text = row.cell(index)
    if AMBIGUOUS.fullmatch(text):
        raise InputError(
            f"{path}, line {row.line}: the comma in {text} may mark decimals or thousands. "
            f"Write {text.replace(',', '.')} or {text.replace(',', '')}."
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"{path}, line {row.line}: {text!r} is not a number of 0 or more, such as 12.5.")
    return value


def on_device(profile: Profile, path: Path) -> Profile:
    """The profile with a device's own time and power at every cut."""
    costs = {name.casefold(): cost for name, cost in read_device_costs(path).items()}
    costs.setdefault(INPUT_CUT, (0.0, None))
    if missing := [name for name in profile.names if name.casefold() not in costs]:
        raise InputError(
            f"workload.device_profile: {path} has no time for {', '.join(missing)}. Add these cuts."
        )
    measured = [(cut, *costs[cut.name.casefold()]) for cut in profile.cuts]
    cuts = [replace(cut, device_s=time_s, power_w=power_w) for cut, time_s, power_w in measured]
    return replace(profile, cuts=tuple(cuts))
