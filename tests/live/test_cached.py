"""`compute: cached` and shards give the outputs that the model gives."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
from live.harness import CHAIN, assert_nothing_lost, start, wait_for_results

from splitbed.dnn.computed import FROM_FILE, ComputedTable, digest, export_table
from splitbed.dnn.engine import Engine
from splitbed.dnn.workload import export_workload, profile_for, workload_samples
from splitbed.errors import InputError
from splitbed.runtimes.prepare import prepare
from splitbed.scenario.workload import Workload
from splitbed.world.values import pack

MODEL = f"{Path(__file__).parents[2] / 'benchmarks' / 'chaos_model.py'}:factory"
KINDS = """
import splitbed

class Scores(splitbed.WorkloadKind):
    def finish(self, outputs):
        return outputs[0].tolist()

class Smoothed(splitbed.WorkloadKind):
    mean = 0
    def finish(self, outputs):
        self.mean = (self.mean + float(outputs[0].sum())) / 2
        return self.mean
"""


@pytest.fixture
def kinds(tmp_path):
    (path := tmp_path / "kinds.py").write_text(KINDS)
    return path


def test_the_table_holds_what_the_engine_gives_on_every_way_through(tmp_path, kinds):
    workload = Workload(model=MODEL, kind=f"{kinds}:Scores", codec="int4")
    exported = export_workload(workload, tmp_path / "bundle")
    export_table(exported, profile_for(workload))
    table, engine = ComputedTable.of(exported), Engine(workload)
    content, last = workload_samples(workload)[0].path.read_bytes(), engine.last
    assert last > 2
    for first in range(last):
        sent = engine.front(engine.load(content), first)
        assert table.get((digest(content), FROM_FILE, first)) == sent
        assert table.get((digest(sent), first, last)) == pack(engine.run(sent, first, last))
        for second in range(first + 1, last):
            assert table.get((digest(sent), first, second)) == (on := engine.run(sent, first, second))
            assert table.get((digest(on), second, last)) == pack(engine.run(on, second, last))
    assert table.get((digest(b"another"), FROM_FILE, 0)) is None


def test_outputs_that_depend_on_state_are_not_reused(kinds):
    with pytest.raises(InputError, match=r"compute: .* another output the second time"):
        prepare(CHAIN | {"compute": "cached", "workload": {"model": MODEL, "kind": f"{kinds}:Smoothed"}})
    with pytest.raises(InputError, match="they need pacing"):
        prepare(CHAIN | {"compute": "cached", "pace": False})


@pytest.mark.live
@pytest.mark.parametrize(
    "changes", [{"compute": "cached"}, pytest.param({"ue_shards": 2}, marks=pytest.mark.slow)]
)
def test_a_live_run_gives_the_models_own_outputs(tmp_path, kinds, changes):
    keys = {"workload.model": MODEL, "workload.kind": f"{kinds}:Scores", "workload.rate_hz": 10}
    with start(
        tmp_path, CHAIN, changes | keys | {"agents.partition": "random", "agents.offload": "ronn"}
    ) as testbed:
        wait_for_results(testbed, 30)
        run = testbed.finish()
    assert_nothing_lost(run)
    engine, paths = (
        Engine(run.scenario.workload),
        {each.name: each.path for each in workload_samples(run.scenario.workload)},
    )
    for task in run.tasks.itertuples():
        cuts = sorted({engine.names.index(cut) for cut in (task.cut, task.second_cut or "output", "output")})
        made = engine.front(engine.load(paths[task.image].read_bytes()), cuts[0])
        for start_cut, stop_cut in pairwise(cuts):
            made = engine.run(made, start_cut, stop_cut)
        assert json.loads(task.output) == made
    assert run.tasks.cut.nunique() > 1
