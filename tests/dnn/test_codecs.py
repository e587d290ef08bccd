import zlib

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from splitbed.dnn.codecs import entropy
from splitbed.dnn.codecs.payloads import PayloadError, Quantised
from splitbed.dnn.engine import Engine
from splitbed.dnn.images import PHOTOS, photo_paths
from splitbed.dnn.profiling.scoring import loss, share
from splitbed.scenario.workload import Workload


@pytest.mark.parametrize("bits", [4, 8])
def test_quantising_errs_by_half_a_step_at_most(bits):
    rng = np.random.default_rng(0)
    tensors = [rng.normal(3, 5, (1, 3, 5, 7)).astype("f"), np.full((1, 4), 2.5, "f")]
    codec = Quantised(tuple(tensor.shape for tensor in tensors), bits)
    varied, constant = codec.decode(b"".join(codec.encode(tensors)))
    assert np.abs(varied - tensors[0]).max() <= np.ptp(tensors[0]) / (2**bits - 1) / 2 + 1e-5
    assert np.array_equal(constant, tensors[1])


def test_a_payload_cannot_ask_for_more_memory_than_its_cut_holds():
    with pytest.raises(PayloadError, match="10 values"):
        Quantised(((1, 10),), 8).decode(bytes(8) + zstandard.compress(bytes(10_000_000)))


@pytest.mark.parametrize("codec", ["raw", "int8", "int4"])
def test_damaged_and_misplaced_payloads_are_refused(tiny, codec):
    engine = Engine(tiny(codec=codec))
    image = engine.load(photo_paths()[0].read_bytes())
    for cut in (0, 1):
        payload = engine.front(image, cut)
        for bad in (b"", payload[:5], payload[: len(payload) // 2], engine.front(image, 2)):
            with pytest.raises(PayloadError):
                engine.run(bad, cut, engine.last)


def test_a_whole_task_goes_as_pixels_only_with_raw_or_on_request(tiny):
    def sent(**keys):
        engine = Engine(tiny(**keys))
        return engine.front(engine.load(photo_paths()[0].read_bytes()), 0)[3:]

    assert len(sent(codec="raw")) == len(sent(input_codec="pixels")) == 32 * 32 * 3
    assert sent().startswith(b"\xff\xd8")
    assert len(sent(jpeg_quality=20)) < len(sent())


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(-entropy.LIMIT, entropy.LIMIT) | st.just(0), min_size=1), min_size=1))
def test_entropy_coding_is_lossless(groups):
    symbols = np.concatenate(groups).astype(np.int32)
    edges = tuple(np.cumsum([0, *map(len, groups)]))
    assert np.array_equal(entropy.unpack(b"".join(entropy.pack(symbols, edges)), edges), symbols)


@pytest.mark.parametrize("scale", [0.15, 1, 30])
def test_entropy_coding_comes_close_to_the_entropy(scale):
    symbols = np.random.default_rng(0).laplace(0, scale, 50_000).round().astype(np.int32)
    shares = np.unique(symbols, return_counts=True)[1] / len(symbols)
    least_bytes = -(shares * np.log2(shares)).sum() * len(symbols) / 8
    assert len(b"".join(entropy.pack(symbols, (0, len(symbols))))) < 1.03 * least_bytes


def test_entropy_coding_gives_the_bytes_that_release_0_1_wrote():
    rng = np.random.RandomState(0)
    groups = [rng.laplace(0, scale, 3000) for scale in np.geomspace(0.05, 900, 60)]
    symbols = np.concatenate(groups).round().clip(-entropy.LIMIT, entropy.LIMIT).astype(np.int32)
    body = b"".join(entropy.pack(symbols, tuple(range(0, len(symbols) + 1, 3000))))
    assert zlib.crc32(body) == 3943715343


def test_damaged_coded_values_are_refused():
    symbols = np.arange(-50, 50, dtype=np.int32)
    body = b"".join(entropy.pack(symbols, (0, 100)))
    for bad in (b"", body + body[1:]):
        with pytest.raises(PayloadError):
            entropy.unpack(bad, (0, 100))
    with pytest.raises(ValueError, match="expected 200"):
        entropy.pack(symbols, (0, 200))


def test_intervals_have_their_known_values():
    wilson = share(np.arange(263) < 81)
    assert (wilson.low, wilson.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    same = np.ones(98, bool)
    unchanged = loss(same, same)
    assert (unchanged.value, unchanged.high) == pytest.approx((0, 0.0196))
    assert loss(same, np.arange(98) >= 7).value == pytest.approx(7 / 98)


@pytest.mark.slow
def test_the_shipped_codec_keeps_the_answer_and_is_smaller_than_jpeg_from_layer2():
    engine = Engine(Workload(codec="learned"))
    espresso = engine.load((PHOTOS / "coffee.jpg").read_bytes())
    payloads = [engine.front(espresso, cut) for cut in range(engine.last)]
    assert {engine.run(payload, cut, engine.last) for cut, payload in enumerate(payloads)} == {967}
    assert max(map(len, payloads[engine.names.index("layer2") :])) < len(payloads[0])
