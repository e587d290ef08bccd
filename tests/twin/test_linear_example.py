import runpy
from pathlib import Path

import pytest

from splitbed.runtimes.prepare import prepare
from splitbed.twin.run import summarise_twin

EXAMPLE = Path(__file__).parents[2] / "agents" / "linear_migration.py"


@pytest.mark.slow
def test_the_trained_weights_follow_a_convoy_past_another_number_of_cells(tmp_path):
    weights = tmp_path / "linear.safetensors"
    runpy.run_path(str(EXAMPLE))["train"](weights, 2, scenario="highway", overrides={"duration_s": 30})

    def run(agent):
        prepared = prepare("highway", {"agents.migration": agent, "stations.grid.columns": 4})
        return summarise_twin(prepared.scenario, prepared.profile)

    trained, staying = run(f"{EXAMPLE}:LinearAgent:{weights}"), run("never")
    assert trained.fallbacks["migration"] == 0
    assert trained.latency_ms.mean < 0.9 * staying.latency_ms.mean
