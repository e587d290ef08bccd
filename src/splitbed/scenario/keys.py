"""Looks dotted keys up in the schema, and suggests what a mistyped word meant."""

import difflib
import re
from collections.abc import Iterable
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from splitbed.scenario.base import parts
from splitbed.scenario.document import Key


def section_in(annotation: Any) -> type[BaseModel] | None:
    sections = (p for p in parts(annotation) if isinstance(p, type) and issubclass(p, BaseModel))
    return next(sections, None)


def annotation_at(root: type[BaseModel], key: Key) -> Any:
    """The type of the field that holds `key`, or None if the schema has no such key."""
    annotation: Any = root
    for name in key:
        if mapping := next((part for part in parts(annotation) if get_origin(part) is dict), None):
            annotation = get_args(mapping)[1]
        elif isinstance(name, str):
            section = section_in(annotation)
            if section is None or name not in section.model_fields:
                return None
            annotation = section.model_fields[name].annotation
    return annotation


def closest(word: str, choices: Iterable[str]) -> str | None:
    word = re.sub(r"[- ]", "_", word[:100].lower())
    spelled = {choice.lower().replace("-", "_"): choice for choice in choices}
    # A unit left off (`rate` for `rate_mbps`) is the commonest slip, and too far for difflib.
    matches = [choice for choice in spelled if choice == word or choice.rpartition("_")[0] == word]
    matches = matches or difflib.get_close_matches(word, spelled, n=1, cutoff=0.65)
    return spelled[min(matches, key=len)] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is none of the choices."""
    choices = list(choices)
    if match := closest(word, choices):
        return f"did you mean {match}?"
    return f"choose from {', '.join(choices[:24])}{', ...' if len(choices) > 24 else ''}"
