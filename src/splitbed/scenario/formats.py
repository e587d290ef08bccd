"""The field's standard data sets, each as a description of its table."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

FormatName = Literal[
    "cabspotting", "g-nettrack", "geolife", "highd", "hsdpa", "ngsim", "one", "rome",
    "sumo", "sumo-geo", "t-drive",
]  # fmt: skip


@dataclass(frozen=True)
class Format:
    title: str
    headings: str = ""
    """The header that its files lack. A last `...` allows further columns."""
    columns: str = ""
    """What the headings do not say by themselves, written as for `columns`."""
    signature: str = ""
    """A pattern in a file's first lines that proves the format."""
    looks_like: str = ""
    """One that only suggests it."""
    preamble: tuple[int, ...] = ()
    """Lines of this many values above the rows are not rows."""
    owners: tuple[str, ...] = ()
    """Prefixes of headings. Each has its own set of columns."""


PLAIN_TABLE = Format("CSV")
_SUMO_OWNERS = ("vehicle", "person")
FORMATS: dict[FormatName, Format] = {
    "cabspotting": Format(
        "cabspotting", "latitude,longitude,fare,time", looks_like=r"^(-?[\d.]+\s+){2}[01]\s+\d{10}\s*$"
    ),
    "g-nettrack": Format(
        "G-NetTrack", "", "id=_,rate_kbps=DL_bitrate", signature=r"^(?=.*\bDL.bitrate\b).*\bUL.bitrate\b"
    ),
    "geolife": Format(
        "GeoLife",
        "latitude,longitude,_,_,_,date,time",
        signature=r"^\W*Geolife trajectory\W*$",
        preamble=(8,),
    ),
    "highd": Format("highD", "", "time=frame/25,id=id,x_m=x,y_m=y", looks_like=r"frame\W+id\W+x\W+y\W+width"),
    "hsdpa": Format(
        "HSDPA",
        "_,time_ms,latitude,longitude,bytes,ms",
        "id=_,time=time_ms,bytes=bytes,duration=ms",
        looks_like=r"^\d{10,13}\s+\d+(\s+-?[\d.]+){2}\s+\d+\s+\d+\s*$",
    ),
    # Frames, since a spreadsheet rounds Global_Time to 1.11885E+12.
    "ngsim": Format(
        "NGSIM",
        "Vehicle_ID,Frame_ID,Total_Frames,Global_Time,Local_X,Local_Y,Global_X,Global_Y,...",
        "time=Frame_ID/10,id=Vehicle_ID,x_ft=Local_X,y_ft=Local_Y",
        signature=r"^(?=.*Frame.ID)(?=.*Total.Frames).*Local.X",
        looks_like=r"^\s*(\d+[\s,]+){3}\d{13}([\s,]+-?[\d.]+){14}",
    ),
    "one": Format(
        "the ONE",
        "time,id,x,y",
        looks_like=r"\A\s*(\S+[ \t]+){5,7}\S+\s*\n(\S+[ \t]+){3}\S+\s*$",
        preamble=(6, 8),
    ),
    "rome": Format(
        "Rome taxis",
        "id,time,point",
        "latitude=point,longitude=point",
        looks_like=r";POINT ?\(4\d\.\d+ 1\d\.",
    ),
    "sumo": Format("SUMO CSV", signature=r"timestep.time", owners=_SUMO_OWNERS),
    "sumo-geo": Format("SUMO CSV", "", "longitude=x,latitude=y", owners=_SUMO_OWNERS),
    "t-drive": Format(
        "T-Drive", "id,time,longitude,latitude", looks_like=r"^\d+,[\d-]{10} [\d:]{8},1\d\d\.\d+,[\d.]+\s*$"
    ),
}


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        value = [f"{meaning}={column}" for meaning, column in value.items()]
    return ",".join(map(str, value)) if isinstance(value, list) else value


Columns = Annotated[
    str,
    Field(max_length=2_000),
    BeforeValidator(_as_text, json_schema_input_type=str | list[str] | dict[str, str]),
]
