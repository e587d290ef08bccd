"""Profile files, and the times of a real device laid over a profile."""

from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from splitbed.dnn.files import atomically
from splitbed.dnn.profiling.matching import model_key
from splitbed.errors import InputError
from splitbed.scenario.source import problem
from splitbed.scenario.tables import open_table, plain
from splitbed.world.profile import INPUT_CUT, Profile

MAX_PROFILE_BYTES = 4_000_000
DEVICE_COLUMNS = ["cut"], ["time_ms", "device_ms"], ["power_w"]
# A GPU's times are nearly flat, so a later cut may be measured a little below an earlier one.
TIMING_NOISE = 0.2

NodeTimes = tuple[float, float, float]
"""A cut's time_s, encode_s and decode_s."""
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
    """The profile with a UE's own time and power at every cut. Problems name the file, but no key."""
    measured = zip(profile.cuts, costs_at_cuts(profile, path), strict=True)
    cuts = [replace(cut, device_s=time_s, power_w=power_w) for cut, (time_s, power_w) in measured]
    return replace(profile, cuts=tuple(cuts))


def on_node(profile: Profile, path: Path) -> Profile:
    """The profile with a server's own times and power. Problems name the file, but no key."""
    costs = costs_at_cuts(profile, path)
    if path.suffix.lower() == ".json":
        times = measured_times(profile, path)
    else:
        times = tabled_times(profile, path, [time_s for time_s, _ in costs])
    cuts = [
        replace(cut, time_s=time_s, encode_s=encode_s, decode_s=decode_s, power_w=power_w, device_s=None)
        for cut, (time_s, encode_s, decode_s), (_, power_w) in zip(profile.cuts, times, costs, strict=True)
    ]
    return replace(profile, cuts=tuple(cuts))


def measured_times(profile: Profile, path: Path) -> list[NodeTimes]:
    timed = load_profile(path)
    if timed.codec.lower() != profile.codec.lower():
        raise InputError(
            f"{path} is of the codec {timed.codec}, but the workload's is {profile.codec}. "
            f"Run `splitbed profile --codec {profile.codec}` on that node."
        )
    by_name = {cut.name.casefold(): cut for cut in timed.cuts}
    call_s = timed.cuts[0].time_s
    cuts = [by_name[name.casefold()] for name in profile.names]
    return [(cut.time_s - call_s, cut.encode_s, cut.decode_s + call_s) for cut in cuts]


def tabled_times(profile: Profile, path: Path, times_s: list[float]) -> list[NodeTimes]:
    """A table's times include the codec's. That at `input` is the cost of a call, wherever it starts."""
    steady_s = list(accumulate(times_s, max))
    for name, time_s, before_s in zip(profile.names, times_s, steady_s, strict=True):
        if time_s < before_s * (1 - TIMING_NOISE):
            raise InputError(
                f"{path}: {name} has {1000 * time_s:g} ms, but an earlier cut {1000 * before_s:g}. "
                "Give the time from the input to each cut, not that of each layer."
            )
    return [(time_s - times_s[0], 0.0, times_s[0]) for time_s in steady_s]


def costs_at_cuts(profile: Profile, path: Path) -> list[tuple[float, float | None]]:
    if path.suffix.lower() == ".json":
        check_same_model(profile, load_profile(path), path)
    costs = {name.casefold(): cost for name, cost in read_device_costs(path).items()}
    costs.setdefault(INPUT_CUT, (0.0, None))
    if missing := [name for name in profile.names if name.casefold() not in costs]:
        raise InputError(f"{path} has no time for {', '.join(missing)}. Add these cuts.")
    return [costs[name.casefold()] for name in profile.names]


def check_same_model(profile: Profile, timed: Profile, path: Path) -> None:
    remedy = "Run `splitbed profile` on the device with this model."
    if model_key(timed.model) != model_key(profile.model):
        raise InputError(
            f"{path} is of the model {timed.model}, but the workload's is {profile.model}. {remedy}"
        )
    if timed.input_size and profile.input_size and timed.input_size != profile.input_size:
        raise InputError(
            f"{path} is for inputs of {list(timed.input_size)}, but the workload's input_size is "
            f"{list(profile.input_size)}. {remedy}"
        )
