from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from splitbed.dnn import files
from splitbed.dnn.profiling import timing
from splitbed.scenario.workload import Workload

MODELS = Path(__file__).parent / "tiny_models.py"
COLOURS = {"red": (170, 80, 80), "green": (80, 170, 80), "blue": (80, 80, 170)}


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            files.platformdirs, "user_cache_path", lambda _: tmp_path_factory.getbasetemp() / "cache"
        )
        yield


@pytest.fixture
def brief_timing(monkeypatch):
    monkeypatch.setattr(timing, "MAX_ROUNDS", 1)
    monkeypatch.setattr(timing, "LAYERS_BUDGET_S", 0.05)


@pytest.fixture(scope="session")
def tiny():
    return lambda factory="residual", **keys: Workload(model=f"{MODELS}:{factory}", **keys)


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """Three classes of noisy colour, whose test folders are spelled differently, with one leaked image."""
    root, rng = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    for split, count in (("train", 16), ("valid", 6), ("test", 6)):
        for name, colour in COLOURS.items():
            folder = root / split / (name.upper() if split == "test" else f"{name}_stage.1")
            folder.mkdir(parents=True)
            for index in range(count):
                pixels = rng.normal(colour, 40, (40, 48, 3)).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).save(folder / f"{index}.png")
    (root / "test/RED/leak.png").write_bytes((root / "train/red_stage.1/0.png").read_bytes())
    return root
