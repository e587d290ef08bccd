import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import splitbed
from splitbed import InputError, make_agent
from splitbed.agents.checkpoint import SHIPPED, load_checkpoint, save_checkpoint
from splitbed.agents.registry import BUILT_IN

MINE = """
from splitbed import PartitionAgent, PartitionDecision
class Mine(PartitionAgent):
    def decide(self, observation):
        return PartitionDecision(int(self.context.argument or 1))
"""


@pytest.mark.parametrize(
    ("slot", "spec", "message"),
    [
        ("partition", "gredy", "did you mean 'greedy'"),
        ("offload", "greedy", "is for the partition slot, not offload"),
        ("partition", "local:3", "takes no argument"),
        ("partition", "fixed", "name a cut"),
        ("partition", "fixed:layer9", "no cut 'layer9'; the cuts are input, stem, middle, output"),
        ("partition", "fixed:stem@5", "at most 1"),
        ("partition", "fixed:stem@loud", "must be in watts"),
        ("partition", "absent.py:Mine", "does not exist"),
        ("offload", "poadq:absent.safetensors", "does not exist; make one with `splitbed train poadq"),
    ],
)
def test_a_bad_name_is_refused_with_its_remedy(slot, spec, message, scenario, profile):
    with pytest.raises(InputError, match=message):
        make_agent(slot, spec, scenario, profile)


@pytest.mark.parametrize(("suffix", "cut"), [(":Mine", 1), (":Mine:2", 2), ("", 1)])
def test_an_agent_loads_from_a_file(suffix, cut, tmp_path, scenario, profile):
    (tmp_path / "mine.py").write_text(MINE)
    assert make_agent("partition", f"{tmp_path}/mine.py{suffix}", scenario, profile).decide(None).cut == cut


def test_an_edited_file_is_read_again(tmp_path, scenario, profile):
    for cut in (1, 2):
        (tmp_path / "mine.py").write_text(MINE.replace("or 1", f"or {cut}"))
        assert make_agent("partition", f"{tmp_path}/mine.py:Mine", scenario, profile).decide(None).cut == cut


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def (", r"SyntaxError.*mine.py, line 1"),
        ("\nimport absent_library", r"ModuleNotFoundError.*mine.py, line 2"),
        ("raise SystemExit(3)", "SystemExit"),
        ("class Mine: pass", "is not an agent"),
        (MINE.replace("decide", "choose"), "define decide"),
        (MINE.replace("Mine", "Other"), "no class 'Mine'; its agents: Other"),
        (MINE + "    def __init__(self, context): 1 / 0", "failed to start: ZeroDivisionError"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(source, message, tmp_path, scenario, profile):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        make_agent("partition", f"{tmp_path}/mine.py:Mine", scenario, profile)


def test_an_installed_package_offers_an_agent(tmp_path, monkeypatch, scenario, profile):
    (tmp_path / "their_agents.py").write_text(MINE)
    info = tmp_path / "their_agents-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: their-agents\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[splitbed.agents]\ntheirs = their_agents:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert make_agent("partition", "theirs:2", scenario, profile).decide(None).cut == 2


def test_the_scenarios_seed_fixes_an_agents_draws(scenario, profile):
    def draw(seed):
        seeded = scenario.model_copy(update={"seed": seed})
        return make_agent("partition", "random", seeded, profile).context.rng.random()

    assert draw(1) == draw(1) != draw(2)


def test_no_built_in_agent_imports_torch():
    code = (
        "import sys; from splitbed.agents.loading import find_agent\n"
        f"for name in {list(BUILT_IN)}: find_agent(name)\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_public_name_exists():
    names = [name for name in splitbed.__all__ if name != "AppState"]  # An alias has no name of its own.
    assert [getattr(splitbed, name).__name__ for name in names] == names


def test_a_saved_checkpoint_of_format_1_opens():
    checkpoint = load_checkpoint(Path(__file__).parent / "data" / "format-1.safetensors")
    assert (checkpoint.slot, checkpoint.algorithm) == ("offload", "poadq")
    assert (checkpoint.trained_for, checkpoint.training) == ({"features": 2}, {"steps": 3})
    assert checkpoint.tensors["0.weight"].tolist() == [[1.0, -2.0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"slot": "partition", "algorithm": "moci"}, "is for the partition agent moci"),
        ({"trained_for": {"features": 3}}, "does not fit: it was trained for features 3"),
        ({"tensors": {"0.weight": np.ones((2, 2)), "0.bias": np.ones(2)}}, "wrong shape"),
        ({"tensors": {"other": np.ones(2)}}, "lacks layers"),
        ({"tensors": {"0.weight": np.full(2, np.nan)}}, "not all finite"),
    ],
)
def test_an_unfitting_checkpoint_is_refused_by_name(change, message, tmp_path, scenario, profile):
    path = tmp_path / "bad.safetensors"
    save_checkpoint(replace(load_checkpoint(SHIPPED / "poadq.safetensors"), **change), path)
    with pytest.raises(InputError, match=f"bad.safetensors.*{message}.*splitbed train poadq"):
        make_agent("offload", f"poadq:{path}", scenario, profile)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "corrupt"),
        ((SHIPPED / "poadq.safetensors").read_bytes()[:-10], "corrupt"),
        (safetensors.numpy.save({"a": np.ones(1)}), "not written by splitbed"),
        (safetensors.numpy.save({"a": np.ones(1)}, {"splitbed": json.dumps({"format": 2})}), "upgrade"),
    ],
    ids=["empty", "truncated", "foreign", "newer"],
)
def test_an_unreadable_checkpoint_is_refused_by_name(content, message, tmp_path, scenario, profile):
    (tmp_path / "bad.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.safetensors.*{message}"):
        make_agent("offload", f"poadq:{tmp_path}/bad.safetensors", scenario, profile)


def test_a_class_serves_in_place_of_a_name(scenario, profile):
    class Drawn(splitbed.PartitionAgent):
        def decide(self, observation):
            return self.context.rng.random()

    named = make_agent("partition", "random", scenario, profile)
    assert make_agent("partition", Drawn, scenario, profile).decide(None) == named.context.rng.random()
    with pytest.raises(InputError, match="'Drawn' is for the partition slot"):
        make_agent("offload", Drawn, scenario, profile)


COUNTING = """
from __future__ import annotations
import dataclasses, importlib
from splitbed import MigrationAgent, PartitionAgent
{early}

@dataclasses.dataclass
class Note:
    size: int

class Counts:
    def decide(self, observation):
        {late}
        seen.append(Note(1))
        return len(seen)

class Cuts(Counts, PartitionAgent): pass
class Moves(Counts, MigrationAgent): pass
"""


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("seen = []", ""),
        ("from tally import seen", ""),
        ("", "from tally import seen"),
        ("", "seen = importlib.import_module('tally').seen"),
        ("", "seen = __import__('tally').seen"),
        ("import kit.inner.tally", "seen = kit.inner.tally.seen"),
        ("import kit.inner.tally as deep", "seen = deep.seen"),
        ("", "from kit.inner import tally; seen = tally.seen"),
        ("from kit import *", ""),
    ],
)
def test_no_two_agents_share_a_module_beside_their_file(early, late, tmp_path, scenario, profile):
    (tmp_path / "kit" / "inner").mkdir(parents=True)
    (tmp_path / "kit" / "__init__.py").write_text("from .inner.tally import seen")
    for folder in (tmp_path, tmp_path / "kit" / "inner"):
        (folder / "tally.py").write_text("seen = []")
    (tmp_path / "both.py").write_text(COUNTING.format(early=early, late=late))
    agents = [
        make_agent(slot, f"{tmp_path}/both.py:{name}", scenario, profile)
        for slot, name in [("partition", "Cuts"), ("migration", "Moves"), ("partition", "Cuts")]
    ]
    assert [agent.decide(None) for agent in agents * 2] == [1, 1, 1, 2, 2, 2]


def test_each_agent_gets_the_module_in_its_own_folder(tmp_path, scenario, profile):
    for cut in (1, 2):
        folder = tmp_path / str(cut)
        folder.mkdir()
        (folder / "tuning.py").write_text(f"CUT = {cut}")
        (folder / "numpy.py").write_text("raise ValueError('this hides a library')")
        (folder / "mine.py").write_text("import numpy, tuning" + MINE.replace("or 1", "or tuning.CUT"))
        assert make_agent("partition", f"{folder}/mine.py", scenario, profile).decide(None).cut == cut
        # As a user's script may have done.
        __import__("tuning")
    del sys.modules["tuning"]


def test_a_library_can_still_find_a_module_beside_the_file_by_name(tmp_path, scenario, profile):
    (tmp_path / "saved_classes.py").write_text("class Net: cut = 2")
    loads = "import pickle, saved_classes\nNet = pickle.loads(b'csaved_classes\\nNet\\n.')"
    (tmp_path / "mine.py").write_text(loads + MINE.replace("or 1", "or Net.cut"))
    assert make_agent("partition", f"{tmp_path}/mine.py", scenario, profile).decide(None).cut == 2
