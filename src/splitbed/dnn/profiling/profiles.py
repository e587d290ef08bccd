"""Profile files, and the times of a real device laid over a profile."""

from dataclasses import replace
from pathlib import Path

from splitbed.dnn.files import atomically
from splitbed.dnn.profiling.matching import model_key
from splitbed.errors import InputError
from splitbed.scenario.source import problem
from splitbed.scenario.tables import open_table, plain
from splitbed.world.profile import INPUT_CUT, Profile

MAX_PROFILE_BYTES = 4_000_000
DEVICE_COLUMNS = ["cut"], ["time_ms", "device_ms"], ["power_w"]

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
        raise InputError(*(f"{path}: {text}" for text in error.problems)) from error


def read_device_costs(path: Path) -> DeviceCosts:
    """From a profile that `splitbed profile` wrote on the device, or a table of cut, time_ms and power_w."""
    if path.suffix.lower() == ".json":
        profile = load_profile(path)
        return {cut.name: (profile.device_work_s(i), cut.power_w) for i, cut in enumerate(profile.cuts)}
    table = open_table(path, lambda cells: "cut" in map(plain, cells))
    names, times, powers = (table.column(*each) if table else None for each in DEVICE_COLUMNS)
    if table is None or names is None or times is None:
        raise InputError(f"{path}: needs the columns cut and time_ms, and may have power_w.")
    measured = [times] if powers is None else [times, powers]
    mark = table.decimal_mark(measured)
    costs: DeviceCosts = {}
    for chunk in table.chunks([names, *measured]):
        times_ms = table.numbers(chunk[times], mark).tolist()
        powers_w: dict[int, float] = {}
        if powers is not None:
            filled = chunk[powers][chunk[powers].str.strip() != ""]
            powers_w = dict(zip(filled.index, table.numbers(filled, mark).tolist(), strict=True))
        for line, cell, time_ms in zip(chunk.index, chunk[names], times_ms, strict=True):
            if not (name := cell.strip().casefold()):
                raise problem(path, line, "the cut is empty; name it, or remove the row")
            if name in costs:
                raise problem(path, line, f"{name} is listed twice; keep one row for each cut")
            if min(time_ms, powers_w.get(line, 0)) < 0:
                raise problem(path, line, "a time or power is negative; correct it")
            costs[name] = time_ms / 1000, powers_w.get(line)
    return costs


def on_device(profile: Profile, path: Path) -> Profile:
    """The profile with a device's own time and power at every cut."""
    timed = load_profile(path).model if path.suffix.lower() == ".json" else profile.model
    if model_key(timed) != model_key(profile.model):
        raise InputError(
            f"workload.device_profile: {path} is of the model {timed}, but workload.model is "
            f"{profile.model}. Run `splitbed profile` on the device with this model."
        )
    costs = {name.casefold(): cost for name, cost in read_device_costs(path).items()}
    costs.setdefault(INPUT_CUT, (0.0, None))
    if missing := [name for name in profile.names if name.casefold() not in costs]:
        raise InputError(
            f"workload.device_profile: {path} has no time for {', '.join(missing)}. Add these cuts."
        )
    measured = [(cut, *costs[cut.name.casefold()]) for cut in profile.cuts]
    cuts = [replace(cut, device_s=time_s, power_w=power_w) for cut, time_s, power_w in measured]
    return replace(profile, cuts=tuple(cuts))
