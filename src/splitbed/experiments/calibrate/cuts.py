"""Puts the cuts that a table names in a model's order."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from splitbed.control.api import Floats
from splitbed.errors import InputError
from splitbed.scenario.keys import suggest
from splitbed.scenario.source import shown
from splitbed.world.profile import INPUT_CUT, OUTPUT_CUT, Profile

MAX_CUTS = 500
_WHOLE_NUMBER = re.compile(r"(\d{1,6})([.,]0*)?")
_NAME = re.compile(r"\w[\w ./:+-]{0,99}")


@dataclass(frozen=True)
class Cuts:
    names: list[str]
    depths: Floats
    """How far into the model each lies, in any unit. A cut that was not measured is placed by this."""
    numbers: dict[str, int]
    """By the table's spelling."""

    @property
    def last(self) -> int:
        return len(self.names) - 1


def cuts_of_model(rows: pd.DataFrame, profile: Profile) -> Cuts:
    numbers = {name.casefold(): number for number, name in enumerate(profile.names)}
    if unknown := [name for name in rows.cut.unique() if name not in numbers]:
        raise InputError(
            f"{profile.model} has no cut {shown(unknown[0])}; {suggest(unknown[0], profile.names)}"
        )
    # Cuts with no time between them must still be told apart.
    return Cuts(profile.names, profile.time_s + 1e-9 * np.arange(len(numbers)), numbers)


def cuts_of_table(rows: pd.DataFrame) -> Cuts:
    """Numbers go by value, with 0 as the input. Names go in the order in which they first appear."""
    spellings = [name for name in rows.cut.unique() if name not in (INPUT_CUT, OUTPUT_CUT)]
    if odd := [name for name in spellings if not _NAME.fullmatch(name)]:
        raise InputError(f"{shown(odd[0])} cannot name a cut; use up to 100 letters, digits and ./:+-_")
    numerals = [match for name in spellings if (match := _WHOLE_NUMBER.fullmatch(name))]
    numbered = len(numerals) == len(spellings)
    depth_of = {name: int(numerals[at][1]) if numbered else at + 1 for at, name in enumerate(spellings)}
    deepest = max(depth_of.values(), default=0)
    # The deepest cut is the whole model if servers, which worked at other cuts, never did there.
    served = {depth_of.get(name) for name in rows.cut[rows.server_ms > 0]}
    is_whole = served and deepest and deepest not in served and not (rows.cut == OUTPUT_CUT).any()
    depth_of |= {INPUT_CUT: 0, OUTPUT_CUT: deepest if is_whole else deepest + 1}
    name_at = {depth: str(depth) if numbered else name for name, depth in depth_of.items()}
    name_at |= {0: INPUT_CUT, depth_of[OUTPUT_CUT]: OUTPUT_CUT}
    if len(depths := sorted(name_at)) > MAX_CUTS:
        raise InputError(
            f"the table names over {MAX_CUTS} cuts; check that its column of cuts is the right one"
        )
    numbers = {name: depths.index(depth) for name, depth in depth_of.items()}
    return Cuts([name_at[depth] for depth in depths], np.array(depths, float), numbers)
