"""Breaks text into lines of a measured width, for figures and LaTeX tables alike."""

import re
from collections.abc import Callable

# A unit in brackets stays whole. Names of agents and keys have no spaces, so they break at their joints.
_PIECE = re.compile(r"\([^()]{1,12}\),? ?|.+?(?: |[:/_,-](?! )|\.(?=[^\d ])|$)")


def pieces(text: str) -> list[str]:
    """The parts of a text between which a line may break."""
    return _PIECE.findall(" ".join(text.split()))


def wrap(text: str, width: float, width_of: Callable[[str], float]) -> list[str]:
    lines = [""]
    for piece in pieces(text):
        for part in [piece] if width_of(piece.rstrip()) <= width else piece:
            if lines[-1] and width_of((lines[-1] + part).rstrip()) > width:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines]
