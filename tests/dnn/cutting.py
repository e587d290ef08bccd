from pathlib import Path

import numpy as np

from splitbed.dnn.engine import Engine
from splitbed.dnn.images import PHOTOS

ODD = Path(__file__).with_name("odd_models.py")
CAT = PHOTOS / "chelsea.jpg"


def assert_every_cut_gives(workload, reference, file=CAT, tolerance=1e-4):
    """`reference` takes the model's input tensors, and gives its outputs by other means than splitbed's."""
    engine = Engine(workload.model_copy(update={"codec": "raw"}))
    prepared = engine.load(file.read_bytes())
    expected = reference(*engine.pipeline.input.tensors(prepared))
    assert engine.last > 1
    for cut in range(engine.last):
        found = engine.advance(engine.decode(engine.front(prepared, cut), cut), cut, engine.last)
        for ours, theirs in zip(found, map(np.asarray, expected), strict=True):
            assert ours.shape == theirs.shape
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * float(np.abs(theirs).max()))
    return engine


def output_for(engine, file=CAT):
    return engine.front(engine.load(file.read_bytes()), engine.last)
