"""What `splitbed inspect` says and draws about a trace."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from splitbed.errors import InputError
from splitbed.scenario.traces.columns import Layout
from splitbed.scenario.traces.data import RateTrace, Track, TrackFile
from splitbed.scenario.traces.playback import driven, in_metres, start_of
from splitbed.scenario.traces.read import open_trace, read_rates, read_tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTTED_TRACKS = 500
_PLOTTED_POINTS = 5_000


def inspect_trace(
    path: Path,
    format: str | None = None,
    columns: str | None = None,
    standing: bool = False,
    speed_mps: float | None = None,
    plot: Path | None = None,
) -> dict[str, Any]:
    """Figures about a trace. Those of a drive test's other use follow its main one."""

    def as_tracks(plot: Path | None) -> dict[str, Any]:
        return _inspect_tracks(path, read_tracks(path, format, columns, standing), speed_mps, plot)

    def as_link(plot: Path | None) -> dict[str, Any]:
        rates = read_rates(path, format, columns)
        if plot:
            _save(plot, path.name, rates)
        return _rate_figures(rates)

    found = None if standing else open_trace(path, format, columns)
    if not (isinstance(found, Layout) and found.rate):
        return as_link(plot) if isinstance(found, RateTrace) else as_tracks(plot)
    if not found.coordinates:
        return as_link(plot)
    is_link = "bytes" in found.given or re.search(r"(^|,)\s*rate", columns or "")
    figures, other, prefix = (
        (as_link(plot), as_tracks, "track") if is_link else (as_tracks(plot), as_link, "link")
    )
    try:
        more = other(None)
    except InputError as error:
        return figures | {f"{prefix}_problem": str(error)}
    more[f"{prefix}_duration_s"] = more["duration_s"]
    return figures | {name: value for name, value in more.items() if name not in figures}


def _inspect_tracks(
    path: Path, found: TrackFile, speed_mps: float | None, plot: Path | None
) -> dict[str, Any]:
    origin = start_of(found.tracks[0])
    tracks = [in_metres(path, track, origin) for track in found.tracks] if found.geographic else found.tracks
    tracks = [driven(path, track, speed_mps, found.start_s) for track in tracks]
    if plot:
        _save(plot, path.name, tracks)
    figures = _track_figures(TrackFile(found.format, tracks))
    return figures | ({"origin_deg": list(origin)} if found.geographic else {})


def _rate_figures(trace: RateTrace) -> dict[str, Any]:
    return {
        "format": trace.format,
        "mean_mbps": round(trace.mean_mbps, 6),
        "duration_s": round(trace.duration_s, 6),
        "min_mbps": round(float(trace.rates_mbps.min()), 6),
        "max_mbps": round(float(trace.rates_mbps.max()), 6),
        "outage_s": round(float(np.diff(trace.edges_s)[trace.rates_mbps == 0].sum()), 6),
    }


def _track_figures(found: TrackFile) -> dict[str, Any]:
    tracks = found.tracks
    travelled_m = sum(np.hypot(*np.diff(track.points, axis=0).T).sum() for track in tracks)
    tracked_s = sum(track.times_s[-1] - track.times_s[0] for track in tracks)
    low_m = np.min([track.points.min(axis=0) for track in tracks], axis=0)
    high_m = np.max([track.points.max(axis=0) for track in tracks], axis=0)
    return {
        "format": found.format,
        "tracks": len(tracks),
        "duration_s": round(found.end_s - found.start_s, 6),
        "points": sum(len(track.times_s) for track in tracks),
        "mean_speed_mps": round(float(travelled_m / tracked_s), 3) if tracked_s else 0.0,
        "area_m": np.round([low_m, high_m], 2).tolist(),
    }


def _save(target: Path, title: str, content: RateTrace | list[Track]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    if isinstance(content, RateTrace):
        _draw_rates(axes, content)
    else:
        _draw_tracks(axes, content)
    try:
        figure.savefig(target, dpi=150)
    except (OSError, ValueError) as error:
        raise InputError(f"{target}: cannot be written ({error}); name a .png, .svg or .pdf file") from None


def _draw_rates(axes: "Axes", trace: RateTrace) -> None:
    edges_s, rates_mbps = trace.edges_s, trace.rates_mbps
    if len(rates_mbps) > _PLOTTED_POINTS:
        carried_mbit = np.append(0, np.cumsum(np.diff(edges_s) * rates_mbps))
        edges_s = np.linspace(0, trace.duration_s, _PLOTTED_POINTS + 1)
        rates_mbps = np.diff(np.interp(edges_s, trace.edges_s, carried_mbit)) / np.diff(edges_s)
    axes.stairs(rates_mbps, edges_s, fill=True)
    axes.axhline(trace.mean_mbps, color="black", linestyle="--", label=f"mean {trace.mean_mbps:.3g} Mbit/s")
    axes.set(xlabel="Time (s)", ylabel="Rate (Mbit/s)", xlim=(0, trace.duration_s))
    axes.legend(loc="upper right")


def _draw_tracks(axes: "Axes", tracks: list[Track]) -> None:
    for track in tracks[:_PLOTTED_TRACKS]:
        points = np.vstack([track.points[:: len(track.points) // _PLOTTED_POINTS + 1], track.points[-1]])
        axes.plot(*points.T, linewidth=1, marker="o", markersize=4, markevery=[0])
    shown = f"the first {_PLOTTED_TRACKS} of {len(tracks):,} tracks; " if tracks[_PLOTTED_TRACKS:] else ""
    axes.set(xlabel=f"x (m)\n{shown}a dot marks each start", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
