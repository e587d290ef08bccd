"""The folders that splitbed keeps in the user's home, which containers and clusters often make read-only."""

import tempfile
from pathlib import Path

from platformdirs import user_cache_path, user_state_path


def home_problem(error: OSError) -> str:
    """What to tell the user, if this error came from making or using one of those folders."""
    path = Path(error.filename)
    for folder in (user_cache_path("splitbed"), user_state_path("splitbed")):
        if path.is_relative_to(folder) or folder.is_relative_to(path):
            return (
                f"cannot write to {path} ({error.strerror}), where splitbed keeps its models and its list of "
                "testbeds. Set HOME, or XDG_CACHE_HOME and XDG_STATE_HOME, to a folder that you can write to."
            )
    return ""


def state_problems() -> list[str]:
    """A live run finds out before it starts its units, and not when it comes to list them."""
    folder = user_state_path("splitbed")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return [home_problem(error)]
    return []
