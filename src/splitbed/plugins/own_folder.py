"""A temporary folder that a plug-in writes to, and the part of it that is kept."""

import os
import shutil
import stat
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

MOST_FILES = 100
MOST_BYTES = 16 * 2**20
_MOST_PATH_BYTES = 200

Files = dict[str, bytes]
"""Content by relative path, written with slashes."""


class OwnFolder:
    """It is made, with `files` in it, when its path is first asked for, and goes when this object does."""

    def __init__(self, files: Mapping[str, bytes] = {}) -> None:
        self._kept: Files = dict(files)
        self._path: Path | None = None
        self._seen: list[tuple[str, int, int]] = []
        self.refused: dict[str, str] = {}
        """For each reason to leave a file out, the first."""

    @property
    def path(self) -> Path:
        if self._path is None:
            path = Path(tempfile.mkdtemp(prefix="splitbed-agent-"))
            weakref.finalize(self, _remove, path, os.getpid())
            write_files(path, self._kept)
            self._path = path
        return self._path

    @property
    def is_made(self) -> bool:
        return self._path is not None

    def read(self) -> Files:
        """Its files, within the limits. If none has changed, this is the same object as the last time."""
        if self._path is None:
            return self._kept
        listed = list(self._within_limits(self._path))
        if listed != self._seen:
            self._seen, self._kept = listed, dict(self._contents(self._path, listed))
        return self._kept

    def _within_limits(self, root: Path) -> Iterator[tuple[str, int, int]]:
        count = total_bytes = 0
        for name, found in sorted(islice(_entries(root), 100 * MOST_FILES)):
            if not stat.S_ISREG(found.st_mode):
                self._refuse(name, "only plain files are kept, and no links")
            elif not is_plain_path(name):
                self._refuse(name, f"a path is printable text of at most {_MOST_PATH_BYTES} bytes")
            elif count == MOST_FILES or total_bytes + found.st_size > MOST_BYTES:
                self._refuse(name, f"an agent may keep {MOST_FILES} files and {MOST_BYTES // 2**20} MiB")
            else:
                count, total_bytes = count + 1, total_bytes + found.st_size
                yield name, found.st_size, found.st_mtime_ns

    def _contents(self, root: Path, listed: list[tuple[str, int, int]]) -> Iterator[tuple[str, bytes]]:
        for name, size_bytes, _ in listed:
            try:
                with (root / name).open("rb") as file:
                    yield name, file.read(size_bytes)
            except FileNotFoundError:
                pass
            except OSError as error:
                self._refuse(name, str(error.strerror))

    def _refuse(self, name: str, rule: str) -> None:
        self.refused.setdefault(rule, f"the file {name[:_MOST_PATH_BYTES]!a} was left out: {rule}")


def is_plain_path(name: str) -> bool:
    """Whether it is short, and stays within the folder that it is joined to."""
    if not name.isprintable() or "\\" in name or len(name.encode()) > _MOST_PATH_BYTES:
        return False
    return all(part not in ("", ".", "..") for part in name.split("/"))


def write_files(root: Path, files: Mapping[str, bytes]) -> None:
    """They may come from a process that a plug-in's code can alter, so the limits are applied again."""
    room_bytes = MOST_BYTES
    for name, content in islice(files.items(), MOST_FILES):
        room_bytes -= len(content)
        is_folder_too = any(other.startswith(f"{name}/") for other in files)
        if is_plain_path(name) and room_bytes >= 0 and not is_folder_too:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)


def _entries(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """All but folders. A link to a folder is an entry, and is not followed."""
    for parent, folders, files in os.walk(root):
        for name in (*files, *folders):
            try:
                found = os.lstat(path := Path(parent, name))
            except OSError:
                continue
            if not stat.S_ISDIR(found.st_mode):
                yield path.relative_to(root).as_posix(), found


def _remove(path: Path, pid: int) -> None:
    """A forked process has a copy of the object, but not of the folder."""
    if os.getpid() == pid:
        shutil.rmtree(path, ignore_errors=True)
