"""Schema of the shorthand for many edge nodes. Loading expands it into nodes and links."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from splitbed.scenario.base import FilePath, Point, Positive, Section
from splitbed.scenario.formats import Columns


class Grid(Section):
    rows: Annotated[int, Field(ge=1, le=1_000)]
    columns: Annotated[int, Field(ge=1, le=1_000)]
    spacing_m: Annotated[float, Field(ge=1, le=1e6)] = 500
    origin_m: Point = (0.0, 0.0)
    """The first station. Columns run east from it and rows north."""


class Backhaul(Section):
    to: str | None = None
    """Link every station to this node."""
    neighbours: bool | None = None
    """Link each station to those next to it. Default: only without `to`."""
    rate_mbps: Annotated[float, Field(ge=0.01, le=100_000)] = 1_000
    delay_ms: Annotated[float, Field(ge=0, le=10_000)] = 2


class Stations(Section):
    """Edge nodes named PREFIX-1, PREFIX-2 and so on, from a file or on a grid."""

    file: FilePath | None = None
    """A CSV file with x and y in metres, or latitude and longitude. Rows at one place are one station."""
    columns: Columns | None = None
    """With file: what its columns mean, by position (_,lat,lon) or by name (x_km=east,y_km=north)."""
    grid: Grid | None = None
    limit: Annotated[int, Field(ge=1)] | None = None
    """Keep only this many, the nearest to [0, 0]."""
    prefix: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,19}$")] = "edge"
    cpus: Positive = 1.0
    """Speed of each, in reference cores: the core that the profile was timed on.
    Built-in models ship fixed timings."""
    range_m: Positive = 400
    backhaul: Backhaul = Backhaul()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (self.grid is None):
            raise ValueError("give file or grid, and only one of them")
        if self.columns and self.grid:
            raise ValueError("columns goes only with file; for a grid, put it inside grid")
        return self
