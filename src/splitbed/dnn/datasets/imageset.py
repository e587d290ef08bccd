"""Finds the images in a folder or a CSV file, with their classes and their train, valid and test splits."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from splitbed.dnn.datasets.manifest import read_manifest
from splitbed.dnn.files import cache_path, digest, stamp
from splitbed.dnn.images import DICOM_MAGIC_AT, Preprocess, decode, fit, read_file
from splitbed.dnn.labels import match_names, words
from splitbed.errors import InputError

MAX_IMAGES = 2_000_000
MAX_LISTED = 20
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif"}
SUFFIXES |= {".ppm", ".pgm", ".dcm", ".dicom"}
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "valid")
STRAY_NAMES = {"__MACOSX", "DICOMDIR", "@eaDir"}

Thing = TypeVar("Thing")


@dataclass(frozen=True)
class Item:
    name: str
    """The path below the set's folder."""
    path: Path
    label: str | None
    split: str | None


@dataclass(frozen=True)
class ImageSet:
    items: list[Item]
    renamed: dict[str, str] = field(default_factory=dict)
    """Class names that were matched to another spelling."""

    def split(self, name: str | None) -> list[Item]:
        return [item for item in self.items if item.split == name]

    def held_out(self) -> tuple[list[Item], int]:
        """The images to report on, and how many were left out as copies of those in other splits.

        These are the test split, or else the validation split, or else every image.
        """
        items = self.split("test") or self.split("valid")
        if not items:
            return self.items, 0
        kept = without_copies(
            items, [item for item in self.items if item.split not in (items[0].split, None)]
        )
        return kept, len(items) - len(kept)


def without_copies(items: list[Item], seen: list[Item]) -> list[Item]:
    sizes = {item.path.stat().st_size for item in items}
    digests = {digest(item.path) for item in seen if item.path.stat().st_size in sizes}
    return [item for item in items if not digests or digest(item.path) not in digests]


def spread(things: list[Thing], most: int) -> list[Thing]:
    """Evenly spaced, so that a list sorted by class gives some of each."""
    count = min(len(things), most)
    return [things[index * len(things) // count] for index in range(count)]


def read_image_set(source: Path, suffixes: tuple[str, ...] = ()) -> ImageSet:
    """With `suffixes`, files of those kinds take the place of images."""

    def is_input(path: Path) -> bool:
        return path.name.lower().endswith(tuple(map(str.lower, suffixes))) if suffixes else is_image(path)

    if source.is_dir():
        items = from_folder(source, is_input)
    elif not source.is_file():
        raise InputError(
            f"{source} does not exist. Give a folder of images, or a CSV file of path and label."
        )
    elif is_input(source) and source.suffix.lower() != ".csv":
        items = [Item(source.name, source, None, None)]
    else:
        items = from_manifest(source)
    if not items and suffixes:
        raise InputError(f"{source} holds no {' or '.join(suffixes)} files. Add some.")
    if not items:
        raise InputError(f"{source} holds no images. Add JPEG, PNG, TIFF or DICOM files.")
    return unify_labels(sorted(items, key=lambda item: item.name))


def is_image(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    # Scanners name DICOM files by number, without a suffix.
    with path.open("rb") as file:
        return file.read(DICOM_MAGIC_AT.stop)[DICOM_MAGIC_AT] == b"DICM"


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, as data sets are often put together from them, but never in a circle."""
    real = folder.resolve()
    if real in above:
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}).") from error
    for path in paths:
        if path.name.startswith(".") or path.name in STRAY_NAMES:
            continue
        if path.is_dir():
            yield from walk(path, above | {real})
        else:
            yield path


def from_folder(root: Path, is_input: Callable[[Path], bool]) -> list[Item]:
    found: list[tuple[str, ...]] = []
    for path in filter(is_input, walk(root)):
        found.append(path.relative_to(root).parts)
        if len(found) > MAX_IMAGES:
            raise InputError(f"{root} holds over {MAX_IMAGES:,} images. Give a part of it.")
    skip = wrapper_depth(found)
    has_splits = any(len(parts) > skip + 1 and parts[skip].lower() in SPLITS for parts in found)
    items = []
    for parts in found:
        folders = list(parts[skip:-1])
        split = SPLITS.get(folders.pop(0).lower()) if has_splits and folders else None
        # Beside train/ and test/, other folders hold such things as figures for a README.
        if split or not has_splits:
            items.append(Item("/".join(parts), root.joinpath(*parts), folders[0] if folders else None, split))
    return items


def wrapper_depth(found: list[tuple[str, ...]]) -> int:
    """How many lone folders wrap the set, as after unpacking an archive."""
    depth = 0
    while found and all(len(parts) > depth + 2 and parts[depth] == found[0][depth] for parts in found):
        if found[0][depth].lower() in SPLITS:
            break
        depth += 1
    return depth


def from_manifest(table: Path) -> list[Item]:
    entries = read_manifest(table)
    problems = []
    for entry in entries:
        if not os.path.isfile(entry.path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            problems.append(
                f"{table}, line {entry.line}: no file {entry.path}. Paths start at the CSV's folder."
            )
        elif entry.split and entry.split.lower() not in SPLITS:
            problems.append(f"{table}, line {entry.line}: split {entry.split!r} is not train, valid or test.")
    raise_listed(problems)
    paths = [Path(os.path.normpath(entry.path.absolute())) for entry in entries]
    root = os.path.commonpath([os.path.normpath(table.absolute().parent), *paths])
    return [
        Item(path.relative_to(root).as_posix(), path, entry.label, SPLITS.get(entry.split.lower()))
        for entry, path in zip(entries, paths, strict=True)
    ]


def unify_labels(items: list[Item]) -> ImageSet:
    """Give each class the name it has in the training split, with one spelling."""
    by_split: dict[str | None, list[str]] = defaultdict(list)
    for item in items:
        if item.label is not None:
            by_split[item.split].append(item.label)
    known = one_spelling(by_split["train"] or [label for labels in by_split.values() for label in labels])
    renamed: dict[str, str] = {}
    for labels in by_split.values():
        renamed |= {old: new for old, new in match_names(labels, known).items() if old != new}
    return ImageSet(
        [replace(item, label=renamed.get(item.label or "", item.label)) for item in items], renamed
    )


def one_spelling(labels: list[str]) -> list[str]:
    """Merge names that differ in letter case, except single letters, where A and a may be two classes."""
    commonest_last = [label for label, _ in reversed(Counter(labels).most_common())]
    return list({label if len(label) == 1 else words(label): label for label in commonest_last}.values())


def raise_listed(problems: list[str]) -> None:
    if len(problems) > MAX_LISTED:
        problems = [*problems[:MAX_LISTED], f"and {len(problems) - MAX_LISTED} more like these."]
    if problems:
        raise InputError(*problems)


def thumbnail(data: bytes) -> object:
    return fit(decode(data), Preprocess(height=8, width=8))


def check_readable(paths: Iterable[Path], load: Callable[[bytes], object] = thumbnail, *key: object) -> None:
    """Load every file, once for each state of the files and of `key`, and name those that fail."""
    paths = list(paths)
    marker = cache_path("checked", [stamp(path) if path.exists() else path for path in paths], *key)
    if marker.exists():
        return
    problems = []
    for path in paths:
        try:
            read_file(path, load)
        except InputError as error:
            problems += error.problems
    raise_listed(problems)
    marker.touch()
