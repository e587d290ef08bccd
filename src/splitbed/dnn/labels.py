"""Reads class names, and matches those that are spelled differently in two places."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

from splitbed.errors import InputError
from splitbed.scenario.source import head, text_lines

if TYPE_CHECKING:
    from splitbed.dnn.models.card import Recipe

Words = tuple[str, ...]
SYNSET = re.compile(r"n\d{8}")


def read_names(path: Path) -> list[str]:
    """One name a line, in the order of the classes."""
    if head(path)[0].lstrip().startswith(("{", "[")) or path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{path}: write one class name a line, as plain text.")
    names = [line.strip() for line in "".join(text_lines(path)).strip().splitlines()]
    if "" in names:
        raise InputError(f"{path}: an empty line lies among the names. Remove it, or name that class.")
    return names


def words(name: str) -> Words:
    """A name without its letter case and separators. Signs stay: HER2+ is not HER2-."""
    spaced = re.sub(r"(?<=\w)-(?=\w)|[_.\s]", " ", normalize("NFKC", name).casefold())
    return tuple(spaced.split())


def begins(name: Words, start: Words) -> bool:
    return bool(start) and name[: len(start)] == start


def match_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Pair names with known ones: those with the same words, then those where one begins the other.

    The second kind holds only if each has no other such partner.
    """
    names, known = sorted(set(names)), sorted(set(known))
    by_words = {words(name): name for name in known}
    matches = {name: by_words[words(name)] for name in names if words(name) in by_words}
    matches |= {name: name for name in set(names) & set(known)}
    free = [(other, words(other)) for other in set(known) - set(matches.values())]
    unmatched = [(name, words(name)) for name in names if name not in matches]
    pairs = [(name, other) for name, a in unmatched for other, b in free if begins(a, b) or begins(b, a)]
    left, right = Counter(name for name, _ in pairs), Counter(other for _, other in pairs)
    return matches | {name: other for name, other in pairs if left[name] == right[other] == 1}


def class_indices(names: Iterable[str], recipe: "Recipe") -> dict[str, int]:
    """The model's class for each name that has one. A bare number that names no class is an index."""
    names = set(names)
    if not recipe.trained:
        return {}
    if recipe.aliases:
        # Among a thousand classes a shared first word means nothing: "cat" is not "cat bear".
        by_words = {words(alias): index for alias, index in recipe.aliases.items()}
        keys = {name: words(name[:9] if SYNSET.match(name) else name) for name in names}
        found = {name: by_words[key] for name, key in keys.items() if key in by_words}
    else:
        position = {name: index for index, name in enumerate(recipe.classes)}
        found = {name: position[known] for name, known in match_names(names, position).items()}
    if not found and all(name.isdecimal() and int(name) < len(recipe.classes) for name in names):
        return {name: int(name) for name in names}
    return found
