import pytest
from live.harness import write_scenario

from splitbed.runtimes.preflight.headroom import estimate_headroom
from splitbed.runtimes.prepare import prepare


@pytest.mark.parametrize(
    "changes",
    [{"ues.0.count": 200}, {"nodes.0.cpus": 6}, {"workload.arrivals": "backlog", "ues.0.count": 50}],
)
def test_the_suggested_time_scale_is_the_least_that_fits(tmp_path, changes):
    def at(time_scale):
        return estimate_headroom(prepare(write_scenario(tmp_path), changes | {"time_scale": time_scale}), 2)

    crowded = at(1)
    assert not crowded.fits
    assert f"time_scale={crowded.time_scale}" in str(crowded)
    assert at(crowded.time_scale).fits
    assert not at(crowded.time_scale - 1).fits


def test_a_larger_host_needs_no_slowing(tmp_path):
    prepared = prepare(write_scenario(tmp_path), {"ues.0.count": 200})
    assert estimate_headroom(prepared, 256).fits
