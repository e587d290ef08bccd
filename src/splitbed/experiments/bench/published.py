"""The measured traces that the benchmark names, and that splitbed does not ship."""

from dataclasses import dataclass
from pathlib import Path

from splitbed.dnn.files import digest
from splitbed.errors import InputError
from splitbed.scenario.load import map_paths
from splitbed.scenario.model import Scenario

# As the scenarios write it, so not wherever the system keeps its caches.
FOLDER = Path("~/.cache/splitbed/traces")


@dataclass(frozen=True)
class Trace:
    name: str
    sha256: str
    source: str

    def is_in(self, folder: Path) -> bool:
        return (folder / self.name).is_file() and digest(folder / self.name) == self.sha256


TRACES = (
    Trace(
        "ATT-LTE-driving-2016.up",
        "ebb3d53674b77be4ed920ad91c4513a496e04e30da839e2ca8a627cb7269071e",
        "github.com/ravinet/mahimahi",
    ),
    Trace(
        "norway_bus_1",
        "59b7fd45dfb1b0f47d9fa3abf4b9b405d07fb120ead0cf62405fa7b4ec421755",
        "github.com/thu-media/Comyco",
    ),
)


def copy_traces(folder: Path) -> None:
    """Copies none unless all are right."""
    problems = [
        f"{folder / trace.name} "
        + (f"does not have the SHA-256 {trace.sha256}" if (folder / trace.name).is_file() else "is missing")
        + f"; the file is published at {trace.source}"
        for trace in TRACES
        if not trace.is_in(folder)
    ]
    if problems:
        raise InputError(*problems)
    kept = FOLDER.expanduser()
    kept.mkdir(parents=True, exist_ok=True)
    for trace in TRACES:
        if not trace.is_in(kept):
            (kept / trace.name).write_bytes((folder / trace.name).read_bytes())


def why_not_runnable(scenario: Scenario) -> str:
    """Empty if it has all of its traces."""
    named: set[Path] = set()

    def note(path: Path) -> Path:
        named.add(path)
        return path

    map_paths(scenario, note)
    kept = FOLDER.expanduser()
    missing = [each for each in TRACES if (kept / each.name).resolve() in named and not each.is_in(kept)]
    files = " and ".join(f"{trace.name} (published at {trace.source})" for trace in missing)
    return files and f"it needs {files}. Put the files in a folder, and give that once as --data"
