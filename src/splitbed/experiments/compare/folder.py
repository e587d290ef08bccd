"""A comparison's folder, and the saved runs that other folders hold."""

import fcntl
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from splitbed.errors import InputError
from splitbed.results.folder import check_out, claim_folder, write_json
from splitbed.results.loading import read_versioned
from splitbed.results.provenance import FORMAT_VERSION

MANIFEST = "comparison.json"


class Manifest(msgspec.Struct):
    format: int
    runs: list[str]
    """Relative to the comparison's folder."""


def check_resumable(out: Path | None) -> list[str]:
    """As `check_out`, but the folder of an earlier comparison will do too."""
    if out and (out / MANIFEST).is_file():
        read_versioned(out / MANIFEST, Manifest)
        return []
    return check_out(out)


def open_folder(out: Path | None, name: str, resume: bool) -> Path:
    if resume and out and (out / MANIFEST).is_file():
        return out
    folder, _ = claim_folder(out, f"compare-{name}", MANIFEST)
    write_manifest(folder, [])
    return folder


def write_manifest(folder: Path, runs: Iterable[Path]) -> None:
    relative = [os.path.relpath(run.resolve(), folder.resolve()) for run in runs]
    write_json(folder / MANIFEST, Manifest(FORMAT_VERSION, relative))


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """Yields the lock's descriptor. The lock lasts while any process that inherited it lives."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{folder} is in use by another command. Wait, or choose another --out."
            ) from None
        yield descriptor
    finally:
        os.close(descriptor)


def set_aside(run: Path) -> None:
    """Make room to try a run again, and keep what the earlier attempt left."""
    left = [path for path in (run, Path(f"{run}.log")) if path.exists()]
    if not left:
        return
    attempts = (run.parent.parent / "set-aside" / f"attempt-{n}" for n in itertools.count(1))
    place = next(attempt for attempt in attempts if not any((attempt / path.name).exists() for path in left))
    place.mkdir(parents=True, exist_ok=True)
    for path in left:
        path.rename(place / path.name)


def holds_runs(path: Path) -> bool:
    return any((path / name).exists() for name in ("run.json", MANIFEST)) or any(path.glob("*/run.json"))


def find_runs(paths: Iterable[Path]) -> tuple[list[Path], list[str]]:
    """Each path is a run, a comparison or a folder of runs. Returns the runs, and notes on missing ones."""
    runs: dict[Path, Path] = {}
    notes, problems = [], []
    for path in paths:
        if (path / MANIFEST).is_file():
            listed = [path / run for run in read_versioned(path / MANIFEST, Manifest).runs]
            found = [run for run in listed if (run / "run.json").is_file()]
            if len(found) < len(listed):
                notes.append(f"{len(listed) - len(found)} of the {len(listed)} runs of {path} are missing.")
        elif (path / "run.json").is_file():
            found = [path]
        else:
            found = sorted(marker.parent for marker in path.glob("*/run.json"))
        if not found:
            problems.append(f"{path} holds no runs. Give one scenario, or folders that splitbed wrote.")
        runs |= {run.resolve(): run for run in found}
    if problems:
        raise InputError(*problems)
    return list(runs.values()), notes
