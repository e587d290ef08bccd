"""A user's own path-loss function."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

from splitbed.errors import InputError
from splitbed.plugins.loading import describe_failure
from splitbed.plugins.private_modules import run_privately
from splitbed.scenario.traces.data import Floats

PathLoss = Callable[[Floats, Floats, Floats], Floats]
"""From distances [UE, cell] and the positions of the UEs and of the cells, to the loss in dB."""

_MOST_LOSS_DB = 1000.0


def load_path_loss(spec: str) -> PathLoss:
    """It raises InputError too, whenever the user's function fails or gives no loss."""
    file, _, name = spec.rpartition(":")
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{path} does not exist; check the path")
    return _load(path.resolve(), name, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _load(path: Path, name: str, _version: int) -> PathLoss:
    try:
        function = getattr(run_privately(path, "path_loss"), name, None)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} failed to load: {describe_failure(error)}") from error
    if not callable(function):
        raise InputError(f"{path} has no function {name!r}; define {name}(distance_m)")
    wanted = inspect.signature(function).parameters

    def loss_db(distance_m: Floats, ues_m: Floats, cells_m: Floats) -> Floats:
        places = {"ue_position_m": ues_m[:, None], "cell_position_m": cells_m[None]}
        try:
            given = function(distance_m, **{key: at.copy() for key, at in places.items() if key in wanted})
            losses_db = np.broadcast_to(np.asarray(given, float), distance_m.shape)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{name} failed: {describe_failure(error)}. It gets an array with a row for each UE and a "
                "column for each cell, so use numpy's functions, or decorate it with numpy.vectorize"
            ) from error
        if (wrong := ~(losses_db >= 0)).any():
            raise InputError(
                f"{name} gives {losses_db[wrong][0]:g} at {distance_m[wrong][0]:g} m; "
                "return a loss in dB, 0 or more"
            )
        return np.minimum(losses_db, _MOST_LOSS_DB)

    return loss_db
