"""Schema of UE motion."""

import math
from itertools import pairwise
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from splitbed.scenario.base import FilePath, NonNegative, Point, Positive, Section
from splitbed.scenario.formats import Columns, FormatName

# Motion is stored leg by leg, so turning more often than this would cost memory for nothing.
MIN_LEG_S = 0.05
_KINDS = ("waypoints_m", "random_waypoint", "platoons", "scatter", "trace")
_TRACE_KEYS = ("format", "columns", "standing", "first_track", "skip_s", "align_starts", "parked")

_Number = TypeVar("_Number")


def _pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"put the lower end first: [{span[1]:g}, {span[0]:g}]")
    return span


# [low, high], drawn uniformly, or one number.
Span = Annotated[
    tuple[_Number, _Number],
    AfterValidator(_ordered),
    BeforeValidator(_pair, json_schema_input_type=float | tuple[float, float]),
]


class RandomWaypoint(Section):
    area_m: tuple[Point, Point]
    """Two opposite corners."""
    pause_s: Span[NonNegative] = (0.0, 0.0)
    """At each waypoint: a number or [low, high]."""


class Platoons(Section):
    size: Span[Annotated[int, Field(ge=1, le=1_000)]] = (5, 10)
    """UEs in a platoon: a number or [low, high]."""
    length_m: Annotated[float, Field(ge=0, le=100_000)] = 20
    """From first to last UE in a platoon of the largest size."""
    roads_x_m: Annotated[list[float], Field(min_length=1)] | None = None
    """Where the north-south roads run. Default: through the edge nodes."""
    roads_y_m: Annotated[list[float], Field(min_length=1)] | None = None
    """Where the east-west roads run. Default: through the edge nodes."""


class Scatter(Section):
    center_m: Point = (0.0, 0.0)
    distance_m: Span[NonNegative] = (1.0, 100.0)
    """From the centre: a number or [low, high]."""


class Mobility(Section):
    """How a group of UEs moves. Give one of waypoints_m, random_waypoint, platoons, scatter and trace."""

    waypoints_m: Annotated[list[Point], Field(min_length=2)] | None = None
    """Travel along these points, to and fro, or round and round if the last is the first."""
    random_waypoint: RandomWaypoint | None = None
    """Head for a random point of an area, pause, and repeat."""
    platoons: Platoons | None = None
    """Drive in groups on a grid of roads, turning at random."""
    scatter: Scatter | None = None
    """Stand still, in a random direction and at a random distance from a point."""
    trace: FilePath | None = None
    """A SUMO FCD, ns-2, BonnMotion, GPX or CSV file. Each UE follows one track."""
    format: FormatName | None = None
    """With trace: the standard data set that the file comes from."""
    columns: Columns | None = None
    """With trace: what a table's columns mean, by position (time,_,x,y) or by name (time=frame/25)."""
    standing: bool = False
    """With trace: each row of the table is a UE that stands still."""
    speed_mps: Span[Annotated[Positive, Field(le=10_000)]] | None = None
    """A number or [low, high]. A trace takes it only if it has no times."""
    spacing_m: Annotated[float, Field(ge=0, le=100_000)] = 5
    """With waypoints_m: each UE starts this far ahead of the one before."""
    first_track: Annotated[int, Field(ge=0)] = 0
    """With trace: skip this many tracks."""
    skip_s: NonNegative = 0
    """With trace: start the run this long after the file's earliest position."""
    align_starts: bool = False
    """With trace: start every track at once, as if they had been recorded together."""
    parked: bool | None = None
    """With trace: before and after its track a UE stands still (true) or is absent (false).
    Default: absent in SUMO and CSV traces, otherwise parked."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [kind for kind in _KINDS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}")
        if (self.scatter or self.standing) and self.speed_mps:
            raise ValueError(
                f"with {'scatter' if self.scatter else 'standing'}, UEs stand still; remove speed_mps"
            )
        if not (self.speed_mps or self.scatter or self.trace):
            raise ValueError(f"{kinds[0]} needs a speed; add speed_mps")
        for key in ("spacing_m", *_TRACE_KEYS):
            owner = "trace" if key in _TRACE_KEYS else "waypoints_m"
            if owner != kinds[0] and getattr(self, key) != Mobility.model_fields[key].default:
                raise ValueError(f"{key} goes only with {owner}; remove it")
        if self.speed_mps and self._typical_leg_m() < MIN_LEG_S * self.speed_mps[1]:
            raise ValueError(
                f"UEs would turn more than {1 / MIN_LEG_S:g} times a second; "
                f"move the points of {kinds[0]} apart or lower speed_mps"
            )
        return self

    def _typical_leg_m(self) -> float:
        if self.waypoints_m:
            return sum(math.dist(a, b) for a, b in pairwise(self.waypoints_m)) / (len(self.waypoints_m) - 1)
        if self.random_waypoint:
            return math.dist(*self.random_waypoint.area_m) / 3
        return math.inf
