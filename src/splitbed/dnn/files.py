"""The cache, and files that are either whole or absent."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import platformdirs
from pydantic import BaseModel, ConfigDict, ValidationError

from splitbed.errors import InputError

Record = TypeVar("Record", bound=BaseModel)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def cache_path(kind: str, *key: object) -> Path:
    """Where the thing made from `key` is kept."""
    folder = platformdirs.user_cache_path("splitbed") / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder / hashlib.sha256(repr(key).encode()).hexdigest()[:24]


def kept(path: Path, kind: type[Record], make: Callable[[], Record]) -> Record:
    """The record at `path`, made on first use. Of processes that race, all read the first to finish."""
    if not path.exists():
        with atomically(path) as scratch:
            scratch.mkdir(parents=True)
            write_record(scratch / "record.json", make())
    return read_record(path / "record.json", kind)


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> tuple[str, int, int]:
    """Changes whenever the file does, without reading it."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` on success. A folder already there wins."""
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}")
    try:
        yield scratch
        try:
            scratch.replace(target)
        except OSError:
            if not (scratch.is_dir() and target.is_dir()):
                raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_record(path: Path, record: BaseModel) -> None:
    with atomically(path) as scratch:
        scratch.write_text(record.model_dump_json(indent=1) + "\n", encoding="utf-8")


def read_record(path: Path, kind: type[Record]) -> Record:
    """Read a JSON file whose `format` is no newer than the default of `kind`."""
    try:
        data = json.loads(path.read_bytes())
        found = data.get("format") if isinstance(data, dict) else None
        if isinstance(found, int) and found > kind.model_fields["format"].default:
            raise InputError(f"{path}: format {found} is newer than this splitbed reads. Upgrade splitbed.")
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: {key}: {first['msg']}. Make the file again.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Make the file again.") from error


def claim_folder(folder: Path, unfinished: str | None = None) -> None:
    """Make an output folder. One with files in it must hold unfinished work, marked by that file."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    except OSError as error:
        raise InputError(
            f"--out: cannot write to {folder} ({error.strerror}). Choose another folder."
        ) from error
    if names and unfinished not in names:
        raise InputError(f"--out: {folder} is not empty, and nothing is overwritten. Choose another folder.")
