"""Which of two public sets' measurements `splitbed calibrate` may see.

These rules were fixed from the files' names and the configurations' columns alone, before any measured value
was read. Changing them would void the figures in docs/calibration.md.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

SPLINTER_CONFIGURATION = ["cpu-freq", "layer", "edge-accelerator", "server-accelerator"]
LIVE_ROAD = "Arterial road, n8"
"""Its fitted drive is the shortest, so a live run can play all of it."""


def splinter_fitted(configurations: Iterable[str]) -> set[str]:
    """A third of one model's configurations, each given as its cells joined by commas.

    Repeats of a configuration stay together. An error is that of one held-out configuration, against the
    median of its repeats, and the figure is the median of those errors.
    """
    ordered = sorted(set(configurations), key=lambda text: hashlib.sha256(text.encode()).digest())
    return set(ordered[: len(ordered) // 3])


def cicv5g_roads(folder: Path) -> dict[str, tuple[Path, list[Path]]]:
    """For each road and network: the first drive by name, which is fitted, and all others, which are pooled.

    A parked car is no drive, and a file that repeats another byte for byte counts once.
    """
    roads: dict[str, dict[bytes, Path]] = {}
    for path in sorted((folder / "data").rglob("*_run[0-9][0-9].txt"), key=lambda path: path.name):
        [(band, speed)] = re.findall(r"_(n\d+)_v(\d+)_", path.name)
        if int(speed):
            road = f"{path.relative_to(folder / 'data').parts[0]}, {band}"
            roads.setdefault(road, {}).setdefault(hashlib.sha256(path.read_bytes()).digest(), path)
    drives = {road: list(by_content.values()) for road, by_content in sorted(roads.items())}
    return {road: (first, others) for road, (first, *others) in drives.items()}
