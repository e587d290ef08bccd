"""The files named inside an agent's or app's spec: file.py:Class[:ARGUMENT] or NAME:CHECKPOINT."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from splitbed.scenario.base import beside_file

_PYTHON_FILE = re.compile(r"(?P<file>[^:]+\.py)(?P<name>:[^:]*)?(:(?P<argument>.*))?")

Rewrite = Callable[[Path], Path]


def map_spec(spec: str, rewrite: Rewrite, is_file: Callable[[Path], bool]) -> str:
    """`is_file` tells whether an argument that could be a path is one."""
    if match := _PYTHON_FILE.fullmatch(spec):
        head, argument = f"{rewrite(Path(match['file']))}{match['name'] or ''}", match["argument"]
    else:
        head, _, argument = spec.partition(":")
    if not argument:
        return head
    # A bare word after `fixed` or a user's class is a setting, even if a folder has the same name.
    is_setting = head.lower() == "fixed" or (match is not None and not re.search(r"[./]", argument))
    if argument.endswith(".safetensors") or (not is_setting and is_file(Path(argument))):
        argument = str(rewrite(Path(argument)))
    return f"{head}:{argument}"


def without_folders(spec: str) -> str:
    """For showing. A part that opens a JSON list or object, as a swept value may, is no path."""
    return re.sub(r"(^|:)(?! ?[\[{])[^:]*/", r"\1", spec)


def without_home(text: str) -> str:
    """For saving. Results get published, and a home folder has its owner's name."""
    home = Path.home().resolve()
    return re.sub(rf"(?<![\w./~-]){re.escape(str(home))}/", "~/", text) if home.name else text


def _resolve(spec: str, info: ValidationInfo) -> str:
    def is_file(path: Path) -> bool:
        return str(path).startswith("~/") or os.access(beside_file(path, info), os.F_OK)

    return map_spec(spec.strip(), lambda path: beside_file(path, info), is_file)


def _in_a_file(spec: str) -> str:
    if not _PYTHON_FILE.fullmatch(spec):
        raise ValueError("give file.py:Class; `splitbed app new` writes one")
    return spec


def _a_function(spec: str) -> str:
    if not re.fullmatch(r"[^:]+\.py:\w+", spec):
        raise ValueError("give file.py:function")
    return spec


AgentSpec = Annotated[str, AfterValidator(_resolve)]
AppSpec = Annotated[AgentSpec, AfterValidator(_in_a_file)]
FunctionSpec = Annotated[AgentSpec, AfterValidator(_a_function)]
