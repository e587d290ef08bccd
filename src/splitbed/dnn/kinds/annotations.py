"""Reads the true boxes of frames from COCO's JSON, MOT's gt.txt or a folder of YOLO's text files."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TypedDict

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from splitbed.dnn import images
from splitbed.dnn.kinds.api import Sample, read_json
from splitbed.dnn.labels import read_names, words
from splitbed.errors import InputError
from splitbed.scenario.source import content_lines, problem
from splitbed.scenario.tables import is_number, open_table

# MOT's pedestrians, and what a detector may take for one: riders, sitters, dummies, reflections.
MOT_PERSON, MOT_LIKE_A_PERSON = 1, (2, 7, 8, 12)
PERSON_NAMES = ("person", "pedestrian")


class FrameTruth(TypedDict):
    classes: list[int] | None
    """Those of the model's classes that were annotated. None for all."""
    objects: list[dict[str, Any]]
    ignored: list[dict[str, Any]]


class CocoImage(BaseModel):
    id: int | str
    file_name: str
    width: float = Field(gt=0)
    height: float = Field(gt=0)


class CocoBox(BaseModel):
    image_id: int | str
    category_id: int
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False


class CocoCategory(BaseModel):
    id: int
    name: str


class Coco(BaseModel):
    images: list[CocoImage]
    annotations: list[CocoBox]
    categories: list[CocoCategory]


def read_annotations(path: Path, samples: Sequence[Sample], classes: Sequence[str]) -> dict[str, FrameTruth]:
    if path.is_dir():
        return read_yolo(path, samples, classes)
    return (read_coco if path.suffix.lower() == ".json" else read_mot)(path, samples, classes)


def model_classes(names: Mapping[int, str], classes: Sequence[str], path: Path) -> dict[int, int]:
    """The model's index for each of the file's classes that it has. Data sets number theirs differently."""
    if not classes:
        return {number: number for number in names}
    indices = {words(name): index for index, name in enumerate(classes)}
    found = {number: indices[words(name)] for number, name in names.items() if words(name) in indices}
    if not found:
        raise InputError(
            f"{path}: none of its classes ({', '.join(list(names.values())[:5])}) is one of the model's "
            f"({', '.join(classes[:5])}, ...). Rename them there, or the model's with `classes`."
        )
    return found


def add(frame: FrameTruth, index: int, box: Sequence[float], size: Sequence[float], ignored: bool) -> None:
    """`box` is left, top, width and height, and `size` the frame's width and height."""
    left, top, width, height = box
    corners = np.divide([left, top, left + width, top + height], [*size, *size]).clip(0, 1).tolist()
    (frame["ignored"] if ignored else frame["objects"]).append({"class": index, "box": corners})


def empty(indices: Mapping[int, int] | None) -> FrameTruth:
    return FrameTruth(classes=sorted(set(indices.values())) if indices else None, objects=[], ignored=[])


def read_coco(path: Path, samples: Sequence[Sample], classes: Sequence[str]) -> dict[str, FrameTruth]:
    try:
        coco = Coco.model_validate(read_json(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path}: {'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}. "
            "Give COCO's format, with images, annotations and categories."
        ) from error
    indices = model_classes({each.id: each.name for each in coco.categories}, classes, path)
    names = sample_names([image.file_name for image in coco.images], samples)
    known = {str(image.id): (image, name) for image, name in zip(coco.images, names, strict=True) if name}
    truth = {name: empty(indices) for _, name in known.values()}
    for box in coco.annotations:
        if str(box.image_id) in known and box.category_id in indices:
            image, name = known[str(box.image_id)]
            add(truth[name], indices[box.category_id], box.bbox, (image.width, image.height), box.iscrowd)
    return truth


def sample_names(files: Sequence[str], samples: Sequence[Sample]) -> list[str | None]:
    """By the whole path, or else by a file name that neither side has twice."""
    paths = [PurePosixPath(file.replace("\\", "/")) for file in files]
    ours = [PurePosixPath(sample.name) for sample in samples]
    repeated = {name for side in (paths, ours) for name, n in Counter(p.name for p in side).items() if n > 1}
    by_name = {path.name: str(path) for path in ours if path.name not in repeated}
    whole = set(ours)
    return [str(path) if path in whole else by_name.get(path.name) for path in paths]


def read_mot(path: Path, samples: Sequence[Sample], classes: Sequence[str]) -> dict[str, FrameTruth]:
    table = open_table(path, lambda _: False, lambda cells: len(cells) >= 6 and any(map(is_number, cells)))
    if table is None:
        raise InputError(
            f"{path}: has no rows of frame, id, left, top, width and height, as MOT's gt.txt does. "
            "Give that, COCO's .json file or a folder of YOLO's .txt files."
        )
    # Before 2016 the eighth of ten columns was a position, and not the class.
    width = len([cell for cell in table.cells if cell])
    columns = range(8 if width in (8, 9) else min(width, 7))
    alike: tuple[int, ...]
    if (listed := path.with_name("labels.txt")).is_file():
        indices, alike = model_classes(dict(enumerate(read_names(listed), 1)), classes, listed), ()
    else:
        person = next((name for name in classes if name.casefold() in PERSON_NAMES), PERSON_NAMES[0])
        indices, alike = model_classes({MOT_PERSON: person}, classes, path), MOT_LIKE_A_PERSON
    names, size = frame_names(samples), images.read_file(samples[0].path, images.decode).size
    truth, mark = {name: empty(indices) for name in names.values()}, table.decimal_mark(columns)
    for chunk in table.chunks(columns):
        for row in np.column_stack([table.numbers(chunk[column], mark) for column in columns]).tolist():
            frame, _, left, top, box_width, box_height, counts, kind = [*row, 1, MOT_PERSON][:8]
            index = indices.get(MOT_PERSON if kind in alike else kind)
            if frame in names and index is not None:
                # MOT counts pixels from 1.
                box = left - 1, top - 1, box_width, box_height
                add(truth[names[frame]], index, box, size, ignored=not counts or kind in alike)
    return truth


def frame_names(samples: Sequence[Sample]) -> dict[int, str]:
    """By frame number, from 1: that in each file's name if they all differ, or else their order."""
    found = [re.findall(r"\d+", PurePosixPath(sample.name).stem) for sample in samples]
    numbers = [int(digits[-1]) for digits in found if digits]
    if len(set(numbers)) < len(samples):
        numbers = list(range(len(samples)))
    from_zero = 0 in numbers
    return {number + from_zero: sample.name for number, sample in zip(numbers, samples, strict=True)}


def read_yolo(folder: Path, samples: Sequence[Sample], classes: Sequence[str]) -> dict[str, FrameTruth]:
    """A frame with no file has no objects."""
    listed = folder / "classes.txt"
    indices = (
        model_classes(dict(enumerate(read_names(listed))), classes, listed) if listed.is_file() else None
    )
    truth, files_read = {sample.name: empty(indices) for sample in samples}, 0
    for name, frame in truth.items():
        choices = (folder / Path(each).with_suffix(".txt") for each in (name, Path(name).name))
        if (file := next(filter(Path.is_file, choices), None)) is None:
            continue
        files_read += 1
        for line, text in content_lines(file) if file.stat().st_size else ():
            number, x, y, width, height = yolo_row(file, line, text)
            if (index := int(number) if indices is None else indices.get(int(number))) is not None:
                add(frame, index, (x - width / 2, y - height / 2, width, height), (1, 1), ignored=False)
    return truth if files_read else {}


def yolo_row(file: Path, line: int, text: str) -> list[float]:
    try:
        row = [float(cell) for cell in text.split()]
    except ValueError:
        row = []
    if len(row) != 5 or not row[0].is_integer() or not all(-0.5 < value < 1.5 for value in row[1:]):
        raise problem(file, line, "write the class's number, and the box's centre and size as four fractions")
    return row
