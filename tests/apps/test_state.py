"""What an app's state does, against a plain dict."""

import copy
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from splitbed import App, AppTask
from splitbed.apps import state as state_module
from splitbed.apps.calls import call_handle
from splitbed.apps.journal import from_entries, to_entries
from splitbed.apps.pages import Pages
from splitbed.apps.state import State
from splitbed.control.state_sizes import PAGE_BYTES
from splitbed.world.values import pack

TASK = AppTask(0, 0, 0.0, "default", "image", 7)
SMALL = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(max_size=3) | st.integers(0, 9), inner, max_size=3)
    ),
    max_leaves=5,
)
# Sizes on and around the edges of pages.
LARGE = st.builds(
    lambda pages, more, byte: bytes([byte]) * (pages * PAGE_BYTES + more),
    st.integers(1, 18),
    st.integers(-2, 1),
    st.integers(0, 1),
)
VALUES = SMALL | LARGE | arrays(st.sampled_from(["f4", "i2", "?", "U2"]), st.sampled_from([(), (0,), (3, 2)]))
STEPS = st.lists(st.tuples(st.sampled_from("abc"), st.booleans(), VALUES), max_size=4)


def run(pages, act):
    class Acting(App):
        def handle(self, state, task):
            return act(state)

    outcome = call_handle(Acting(), pages, TASK, time.perf_counter)
    outcome.apply_to(pages)
    return outcome


def same(state, plain):
    return pack(dict(state)) == pack(dict(sorted(plain.items()))) and len(state) == len(plain)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(STEPS, st.booleans(), st.booleans()), max_size=8))
def test_pages_the_journal_and_a_copy_in_rounds_all_hold_what_a_dict_would(tasks):
    pages, plain, journal, copied = Pages(), {}, {}, Pages()
    dirty = pages.track()
    for steps, fails, copies in [*tasks, ([], False, True)]:

        def act(state, steps=steps, fails=fails):
            for key, removes, value in steps:
                state.pop(key, None) if removes else state.update({key: copy.deepcopy(value)})
            assert not fails

        outcome = run(pages, act)
        assert bool(outcome.reason) == fails
        if not fails:
            act(plain)
        journal |= outcome.entries
        if copies:
            copied.apply([(*place, pages.get(*place)) for place in dirty])
            dirty.clear()
    rebuilt = Pages(from_entries(entry for entry in journal.items() if entry[1]))
    for each in (pages, rebuilt, copied):
        assert same(State(each), plain)
        assert (each.digest, each.size_bytes) == (pages.digest, sum(len(page) for _, _, page in pages))


def test_a_change_in_place_is_seen_and_only_its_pages_are_saved():
    pages = Pages()
    run(pages, lambda state: state.update(grid=np.zeros((100, 10_000)), log=[], other=bytes(100_000)))

    def change(state):
        state["grid"][50, 7] += 1
        state["log"].append(len(state["other"]))

    for _ in range(2):
        assert sorted(key for key, _, _ in run(pages, change).changes) == ["grid", "log"]
    assert (State(Pages(pages))["grid"].sum(), State(pages)["log"]) == (2, [100_000] * 2)
    assert run(pages, lambda state: state["grid"].shape).changes == []


def test_a_task_that_fails_leaves_no_write_in_a_large_array():
    pages = Pages()
    run(pages, lambda state: state.update(grid=np.zeros(100_000)))
    run(pages, lambda state: state["grid"].size)
    assert run(pages, lambda state: (state["grid"].fill(1), 1 / 0)).detail.startswith("ZeroDivisionError")
    assert run(pages, lambda state: state["grid"].sum()).result == "0.0"


def test_a_large_array_that_is_reshaped_in_place_keeps_its_new_shape():
    pages = Pages()
    run(pages, lambda state: state.update(grid=np.zeros(100_000)))
    run(pages, lambda state: state["grid"].resize(1000, 100))
    assert State(pages)["grid"].shape == (1000, 100)


@dataclass
class Box:
    x: int


@pytest.mark.parametrize(
    "value", [{1}, [Box(1)], defaultdict(list), np.array([None]), 2**70, lambda: 0, {"a": iter([])}, "\ud800"]
)
def test_a_value_that_would_not_come_back_the_same_is_named_by_key(value):
    pages = Pages()
    outcome = run(pages, lambda state: state.update(good=1, tracks=value))
    assert outcome.reason == "app_error"
    assert outcome.detail.startswith("state key 'tracks' cannot be saved")
    assert list(pages) == []


@pytest.mark.parametrize("key", [3, "x" * 201, "\0", None])
def test_a_key_that_is_no_short_text_is_named(key):
    assert f"state key {key!r:.80} must be" in run(Pages(), lambda state: state.update({key: 1})).detail


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("MAX_VALUE_BYTES", "'big' holds"),
        ("MAX_STATE_BYTES", "'big' takes the UE's state"),
        ("MAX_KEYS", "2 keys"),
    ],
)
def test_state_past_a_limit_is_named_by_key(limit, words, monkeypatch):
    monkeypatch.setattr(state_module, limit, 1 if limit == "MAX_KEYS" else 1000)
    assert words in run(Pages(), lambda state: state.update(small=1, big=bytes(2000))).detail


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (None, ""),
        ({"a": np.float32(0.5), "b": np.arange(2)}, '{"a":0.5,"b":[0,1]}'),
        ("é\ud800", '"é\\ud800"'),
    ],
)
def test_a_result_becomes_json(result, expected):
    assert run(Pages(), lambda state: result).result == expected


@pytest.mark.parametrize("result", [object(), {(1, 2): 3}, "x" * 1_000_000])
def test_a_result_without_json_fails_its_task_and_changes_nothing(result):
    pages = Pages()
    assert "the result" in run(pages, lambda state: state.update(a=1) or result).detail
    assert list(pages) == []


def test_filler_takes_next_to_no_room_in_the_journal():
    from splitbed.apps.filler import Filler

    state = State(Pages())
    Filler({0: 1_000_001}, 0).start(state, 0)
    assert Pages(state.changes()).size_bytes == 1_000_001
    assert sum(len(content) for _, content in to_entries(state.changes())) < 5_000
