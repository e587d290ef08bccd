"""Writes a run's folder while the run goes on."""

import contextlib
import itertools
import os
import re
import shlex
import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Self

import msgspec

from splitbed.control.sharing import ALL
from splitbed.errors import InputError, RunError
from splitbed.plugins.own_folder import Files, write_files
from splitbed.results.loading import Run, load_run
from splitbed.results.provenance import this_run
from splitbed.results.records import Record, Totals
from splitbed.results.report.page import write_report
from splitbed.results.summary import Summary, summarise
from splitbed.results.tables import FILES, TableWriter
from splitbed.scenario.load import dump_scenario
from splitbed.scenario.model import SLOTS, Scenario
from splitbed.world.profile import Profile


def check_out(out: Path | None) -> list[str]:
    """What would keep a run from being saved here. None stands for a new folder under runs/."""
    target = out or Path("runs")
    existing = next(path for path in (target, *target.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        return [f"{existing} is not a folder, so results cannot go to {target}. Choose another --out."]
    if not os.access(existing, os.R_OK | os.W_OK | os.X_OK):
        return [f"{existing} is not writable, so results cannot go to {target}. Choose another --out."]
    if existing == out and any(existing.iterdir()):
        return [_taken(existing)]
    return []


def _taken(path: Path) -> str:
    return f"{path} is not empty, and a run never overwrites results. Choose a new or empty --out."


def _default_paths(name: str) -> Iterable[Path]:
    """runs/NAME-TIMESTAMP, then the same with -2, -3 and so on."""
    slug = re.sub(r"[^\w-]+", "-", name).strip("-")[:40] or "run"
    stem = f"{slug}-{datetime.now():%Y%m%d-%H%M%S}"
    return (Path("runs", stem if n == 1 else f"{stem}-{n}") for n in itertools.count(1))


def write_json(path: Path, value: object) -> None:
    """Replace the file in one step, so that it is never seen half written."""
    partial = path.with_suffix(".partial")
    try:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _claim(path: Path, marker: str) -> bool:
    """Take a new or empty folder. Only one of several racing processes can create the marker file."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            return False
        (path / marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another --out.") from error
    return True


def claim_folder(out: Path | None, name: str, marker: str) -> tuple[Path, list[Path]]:
    """Take `out`, or a new folder under runs/. Returns it, and the folders that had to be made."""
    if problems := check_out(out):
        raise InputError(*problems)
    for path in [out] if out else _default_paths(name):
        made = [folder for folder in (path, *path.parents) if not folder.exists()]
        if _claim(path, marker):
            return path, made
    raise InputError(_taken(path))


def give_up_folder(path: Path, made: list[Path]) -> None:
    """Undo `claim_folder`."""
    for entry in path.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    # A parent such as runs/ stays if another run has moved in meanwhile.
    with contextlib.suppress(OSError):
        for folder in made:
            folder.rmdir()


def write_results(run: Run, report: bool = True) -> Summary:
    """Derive summary.json and report.html from a run's records."""
    summary = summarise(run)
    write_json(run.path / "summary.json", summary)
    if report:
        write_report(run, summary)
    return summary


class RunFolder:
    """Use `create`, `add` records from any thread, and end with `finish` or `discard`.

    Once a write has failed, as on a full disk, `add` and `finish` write no more and raise the same RunError.
    """

    def __init__(self, path: Path, made: list[Path]) -> None:
        self.path = path
        self._made = made
        self._writers: dict[type[Record], TableWriter] = {}
        self._failure: RunError | None = None
        self._lock = threading.Lock()

    @classmethod
    def create(cls, out: Path | None, scenario: Scenario, profile: Profile, runtime: str) -> Self:
        path, made = claim_folder(out, scenario.name, "run.json")
        folder = cls(path, made)
        try:
            write_json(path / "run.json", this_run(runtime))
            (path / "profile.json").write_text(profile.to_json(), encoding="utf-8")
            (path / "scenario.yaml").write_text(dump_scenario(scenario), encoding="utf-8")
            for kind in FILES:
                folder._writers[kind] = TableWriter(path, kind)
        except OSError as error:
            folder.discard()
            raise RunError(f"{path}: {error.strerror}. Free some space, or choose another --out.") from error
        return folder

    def add(self, records: Iterable[Record]) -> None:
        """Append and flush, so that a crash keeps the results so far."""
        with self._lock, self._writing():
            for record in records:
                self._writers[type(record)].write(record)
            for writer in self._writers.values():
                writer.flush()

    def keep_agent_files(self, folders: Mapping[str, Files]) -> None:
        """Each takes the place of what was kept under its name before."""
        with self._writing():
            for name in (name for name in (ALL, *SLOTS) if name in folders):
                shutil.rmtree(self.path / "agents" / name, ignore_errors=True)
                write_files(self.path / "agents" / name, folders[name])

    def discard(self) -> None:
        """Leave things as they were before `create`."""
        self._close()
        give_up_folder(self.path, self._made)

    def finish(self, totals: Totals, report: bool = True) -> Summary:
        """Check the history, and write summary.json and report.html."""
        self._close()
        with self._writing():
            write_json(self.path / "totals.json", totals)
            return write_results(load_run(self.path), report)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        if self._failure:
            raise self._failure
        try:
            yield
        except OSError as error:
            self._failure = RunError(
                f"Could not write to {self.path}: {error.strerror}. The results saved until then are kept. "
                f"Free some space, then get them with: splitbed report {shlex.quote(str(self.path))}"
            )
            raise self._failure from error

    def _close(self) -> None:
        with self._lock:
            for writer in self._writers.values():
                # `add` has flushed all that could be written, and told of the rest.
                with contextlib.suppress(OSError):
                    writer.close()
