"""Checks a document against a schema and words the problems.

Pydantic stops at a bad value where later checks would find more. So each fault is reported and then
mended, and validation runs again until something usable is left for those checks.
"""

import copy
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from splitbed.scenario.base import choices_in
from splitbed.scenario.document import MAX_DEPTH, Document, Key
from splitbed.scenario.keys import annotation_at, closest, section_in, suggest

Model = TypeVar("Model", bound=BaseModel)

_BOUNDS = {
    "greater_than": "too low; give a number above {gt:,}",
    "greater_than_equal": "too low; give at least {ge:,}",
    "less_than": "too high; give a number below {lt:,}",
    "less_than_equal": "too high; give at most {le:,}",
    "too_short": "too short; give at least {min_length:,} in the list",
    "too_long": "too long; give at most {max_length:,} in the list",
}
# By the first word of pydantic's error type.
_EXPECTED = {
    "float": "give a plain number such as 0.5, in the unit that ends the key's name",
    "finite": "give a finite number",
    "int": "give a whole number",
    "bool": "give true or false",
    "path": "give a path",
    "list": "give a list, with `- ` before each item",
    "tuple": "give a list such as [a, b]",
    "dict": "give `name: value` pairs, indented below it or in { }",
    "model": "give `key: value` pairs, indented below it or in { }",
}
_MISNAMED: dict[str | int, str] = {
    "workloads": "cannot name a workload; use at most 40 letters, digits, _ and -",
    "service": "cannot name an image; give one such as lab/tracker:1",
}


def salvage(document: Document, schema: type[Model], stand_ins: Mapping[str, Any] = {}) -> Model | None:
    """Report every problem to the document, and return what is valid without the bad values.

    `stand_ins` holds, by top-level list, an item to take a broken one's place so that indexes stay true.
    """
    data, dropped = document.data, set[Key]()
    for _ in range(2 * MAX_DEPTH):
        try:
            return schema.model_validate(data, context={"folder": document.folder})
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        if unknown := [error["loc"] for error in errors if error["type"] == "extra_forbidden"]:
            for key in unknown:
                _mend_key(document, data, schema, key)
            continue
        by_key = {_key_of(error, data): error for error in reversed(errors)}
        for key, error in reversed(by_key.items()):
            if not _follows_from(dropped, key, error):
                document.report(key, _describe(error, annotation_at(schema, key)))
        data = copy.deepcopy(data)
        for key, error in by_key.items():
            if not _drop(data, key, error, stand_ins, dropped):
                return None
    return None


def _at(data: Any, key: Key) -> Any:
    for name in key:
        is_index = isinstance(data, list) and isinstance(name, int) and name < len(data)
        if not (is_index or (isinstance(data, dict) and name in data)):
            return ...
        data = data[name]
    return data


def _key_of(error: ErrorDetails, data: Any) -> Key:
    """The error's place, without the labels that pydantic adds for unions."""
    key = error["loc"]
    if error["type"] == "missing" and isinstance(key[-1], str):
        return key
    while _at(data, key) is ...:
        key = key[:-1]
    return key


def _mend_key(document: Document, data: Any, schema: type[BaseModel], key: Key) -> None:
    parent, name = key[:-1], str(key[-1])
    section, holder = section_in(annotation_at(schema, parent)), _at(data, parent)
    if section is None or holder is ...:
        document.report(key, "unknown key; remove it")
        return
    value, fields = holder.pop(key[-1]), section.model_fields
    homes = [
        home
        for home, field in fields.items()
        if (inner := section_in(field.annotation)) and name in inner.model_fields and home != "workloads"
    ]
    meant = closest(name, fields)
    if ":" in name:
        document.report(key, "unknown key; put a space after the colon")
    elif homes and not (meant and meant.startswith(name)):
        document.report(key, f"unknown key here; move it under {' or '.join(homes)}")
    else:
        document.report(key, f"unknown key; {suggest(name, fields)}")
        if meant and meant not in holder:
            holder[meant] = value
            document.rename(key, (*parent, meant))


def _follows_from(dropped: set[Key], key: Key, error: ErrorDetails) -> bool:
    """Whether an error only echoes a value that was reported and removed."""
    if error["type"] == "value_error":
        return any((*key, word) in dropped for word in re.findall(r"\w+", error["msg"]))
    return key in dropped


def _drop(data: Any, key: Key, error: ErrorDetails, stand_ins: Mapping[str, Any], dropped: set[Key]) -> bool:
    if error["type"] == "missing" and isinstance(error["loc"][-1], str):
        if len(key) == 1 and key[0] in stand_ins:
            data[key[0]] = [stand_ins[str(key[0])]]
            return True
        key = key[:-1]
    if len(key) == 2 and key[0] in stand_ins:
        data[key[0]][key[1]] = stand_ins[str(key[0])]
        return True
    while key and isinstance(key[-1], int):
        key = key[:-1]
    if key and isinstance(holder := _at(data, key[:-1]), dict):
        holder.pop(key[-1], None)
        dropped.add(key)
    return bool(key)


def _describe(error: ErrorDetails, annotation: Any) -> str:
    kind, value, limits = error["type"], error["input"], error.get("ctx", {})
    if kind == "missing":
        return "missing; add it" if isinstance(error["loc"][-1], str) else "too few values; give [a, b]"
    if kind == "value_error":
        return str(limits["error"])
    text = "an empty value" if value is None else _shown(value)
    if kind in _BOUNDS:
        whole = {name: int(n) if isinstance(n, float) and n.is_integer() else n for name, n in limits.items()}
        return f"{text} is {_BOUNDS[kind].format(**whole)}"
    if kind == "literal_error" and (choices := choices_in(annotation)):
        return f"{text} is not a choice; {suggest(str(value), choices)}"
    if kind == "string_pattern_mismatch" and error["loc"][0] in _MISNAMED:
        return f"{text} {_MISNAMED[error['loc'][0]]}"
    if kind == "string_pattern_mismatch":
        return f"{text} cannot name a container; use a few lower-case letters, digits and inner hyphens"
    remedy = _EXPECTED.get(kind.partition("_")[0], error["msg"].replace("Input should be", "give"))
    return f"{text} does not fit; {remedy}"


def _shown(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
