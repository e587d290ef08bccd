"""What `compute: cached` reuses: the real outputs of a workload's inputs at every cut, worked out once."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from xxhash import xxh3_128_digest

from splitbed.scenario.workload import Workload
from splitbed.world.profile import Profile
from splitbed.world.values import pack

if TYPE_CHECKING:
    from splitbed.dnn.engine import Engine

FROM_FILE = -1
"""In place of the cut that a stretch starts at, where it starts with an input's file."""
TABLE_FILE = "computed.sqlite"

# Past these, nothing is worked out ahead, and each process keeps what it has computed itself.
_MOST_TABLE_S, _MOST_TABLE_BYTES = 120.0, 500_000_000

Stretch = tuple[bytes, int, int]
"""The digest of what goes in, and the cuts that it runs from and to."""


def digest(content: bytes | bytearray | memoryview) -> bytes:
    return xxh3_128_digest(content)


class ComputedTable:
    """All of a host's units read one file, so the kernel keeps a single copy."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)
        self._database.execute("PRAGMA cache_size = 16")

    @classmethod
    def of(cls, exported: Workload) -> "ComputedTable | None":
        path = Path(exported.model).parent / TABLE_FILE
        return cls(path) if path.is_file() else None

    def get(self, stretch: Stretch) -> bytes | None:
        query = "SELECT made FROM computed WHERE digest = ? AND start = ? AND stop = ?"
        row = self._database.execute(query, stretch).fetchone()
        return row and row[0]


def export_table(exported: Workload, profile: Profile) -> None:
    """Put the table beside an exported workload's model, if it is within the limits."""
    from splitbed.dnn import files
    from splitbed.dnn.engine import Engine
    from splitbed.dnn.workload import run_items

    inputs, pairs = [item.path for item in run_items(exported)], profile.last * (profile.last + 1) / 2
    if len(inputs) * pairs * profile.time_s[-1] / 2 > _MOST_TABLE_S:
        return
    if len(inputs) * sum(cut.bytes * (1 + at) for at, cut in enumerate(profile.cuts)) > _MOST_TABLE_BYTES:
        return
    folder = Path(exported.model).parent
    own = sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    settings = exported.model_dump_json(include={"backend", "input_codec", "jpeg_quality", "min_score"})
    names = [Path(exported.codec).name, Path(exported.kind or "").name]
    cached = files.cache_path("computed", settings, names, [files.digest(path) for path in own])
    if not cached.exists():
        engine = Engine(exported)
        with files.atomically(cached) as scratch, closing(sqlite3.connect(scratch)) as database, database:
            database.execute(
                "CREATE TABLE computed (digest, start, stop, made, UNIQUE (digest, start, stop))"
            )
            for path in inputs:
                rows = ((*stretch, made) for stretch, made in _stretches(engine, path.read_bytes()))
                database.executemany("INSERT OR IGNORE INTO computed VALUES (?, ?, ?, ?)", rows)
    shutil.copyfile(cached, folder / TABLE_FILE)


def _stretches(engine: "Engine", content: bytes) -> Iterator[tuple[Stretch, bytes]]:
    """Every way through: the UE to a first cut, a node to a second, and the cloud to the end."""
    prepared, last = engine.load(content), engine.last
    for first in range(last):
        payload = engine.front(prepared, first)
        yield (digest(content), FROM_FILE, first), payload
        tensors = engine.decode(payload, first)
        for second in range(first + 1, last + 1):
            tensors = engine.advance(tensors, second - 1, second)
            made = engine.encode(tensors, second)
            yield (digest(payload), first, second), pack(made) if second == last else made
            if second < last:
                yield (digest(made), second, last), pack(engine.run(made, second, last))
    yield (digest(content), FROM_FILE, last), pack(engine.front(prepared, last))


def depends_on_state(workload: Workload) -> bool:
    """Whether an input gives another output after other inputs have been computed."""
    from splitbed.dnn.engine import Engine
    from splitbed.dnn.workload import run_items

    engine, contents = Engine(workload), [item.path.read_bytes() for item in run_items(workload)[:3]]

    def outputs() -> Iterator[bytes]:
        for content in contents:
            # A class index would hide a drift in the scores behind it.
            tensors = engine.advance(engine.decode(engine.exact(engine.load(content)), 0), 0, engine.last)
            yield pack([tensors, engine.encode(tensors, engine.last)])

    return list(outputs()) != list(outputs())
