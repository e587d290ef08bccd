"""Measurements are made up from known devices and links, which the written scenarios must then play."""

import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from splitbed.cli.main import app
from splitbed.errors import InputError
from splitbed.experiments.calibrate.measurements import open_splits, read_splits
from splitbed.experiments.calibrate.study import calibrate
from splitbed.runtimes.prepare import prepare
from splitbed.twin.run import simulate

WORK_MS = np.array([4, 90, 150, 400, 430, 700, 760])
SIZES = np.array([150_000, 800_000, 400_000, 100_000, 50_000, 20_000, 0])
GPU_MS = np.array([40, 39, 38, 36, 35, 33, 0])


def measured(clocks_mhz=(600, 1200, 1800)):
    """A board that draws 5 W at work and 2 W waiting, 12 ms each way from a GPU at 80 Mbit/s."""
    rows = []
    for clock_mhz in clocks_mhz:
        for cut, (work_ms, size, server_ms) in enumerate(zip(WORK_MS, SIZES, GPU_MS, strict=True)):
            device_ms, waiting_ms = work_ms * 1200 / clock_mhz, server_ms and server_ms + 24 + size / 10_000
            energy_j = (5 * device_ms + 2 * waiting_ms) / 1000
            rows.append((cut, clock_mhz, device_ms, server_ms, size, device_ms + waiting_ms, energy_j))
    columns = ["cut", "clock_mhz", "device_ms", "server_ms", "bytes", "latency_ms", "energy_j"]
    return pd.DataFrame(rows, columns=columns)


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def tasks_of(path, **changes):
    prepared = prepare(path, changes)
    return simulate(prepared.scenario, prepared.profile).completed


def test_the_scenario_plays_the_measured_devices_at_a_clock_never_fitted(tmp_path):
    rows = measured((600, 800, 1200, 1800))
    rows.loc[(rows.cut == 3) & (rows.clock_mhz == 800), ["device_ms", "latency_ms"]] += 900
    table, test = saved(rows, tmp_path / "board.csv"), saved(measured([1500]), tmp_path / "test.csv")
    folder, result = calibrate(table, [test], out=tmp_path / "out")
    task = tasks_of(folder / "1500mhz.yaml", **{"agents.partition": "fixed:3"}).iloc[0]
    assert (task.ue_compute_ms, task.cloud_ms) == pytest.approx((320, 36), rel=0.01)
    assert (task.latency_ms, task.energy_j) == pytest.approx((390, 1.74), rel=0.02)
    assert {each.link["rate_mbps"] for each in result.setups.values()} == {80}
    assert list(result.held_out.cut) == ["input", *"12345", "output"]
    assert result.errors.p90.max() < 3
    assert result.errors.median_with_cpus_only["server_ms"] > 20


def test_the_error_is_that_of_rows_which_the_fit_did_not_see(tmp_path):
    table = saved(measured([1200]), tmp_path / "board.csv")
    _, before = calibrate(table, out=tmp_path / "before")
    rows = measured([1200])
    held = rows.device_ms.isin(before.held_out.device_ms)
    rows.loc[held, ["device_ms", "latency_ms"]] += 5_000
    folder, after = calibrate(saved(rows, table), out=tmp_path / "after")
    assert (held.sum(), after.fitted_configurations) == (2, 5)
    assert list(after.held_out.twin_latency_ms) == pytest.approx(list(before.held_out.twin_latency_ms))
    assert after.errors["median"]["latency_ms"] > 80
    assert list(pd.read_csv(folder / "ue-1200mhz.csv").time_ms) == pytest.approx(list(rows.device_ms))


def test_a_few_of_a_models_cuts_give_a_profile_that_any_scenario_takes(tmp_path):
    profile = prepare("demo").profile
    rows = [(cut.name, "../Pi 4", 30_000 * cut.time_s) for cut in profile.cuts[1::2]]
    table = saved(pd.DataFrame(rows, columns=["cut", "device", "device_ms"]), tmp_path / "pi.csv")
    ran = CliRunner().invoke(app, ["calibrate", str(table), "--model=resnet18", f"--out={tmp_path / 'out'}"])
    assert re.search(r"device_ms +0\.\d ", ran.output), ran.output
    used = prepare("demo", {"ues.0.device_profile": str(tmp_path / "out/ue-pi-4.csv")}).profile.on("ues.0")
    assert list(used.device_s[1:]) == pytest.approx(list(30 * profile.time_s[1:]), rel=0.02)


def test_transfer_times_with_no_sizes_and_named_cuts_are_played_too(tmp_path):
    rows = measured([1200]).assign(cut=["input", "stem", "b", "a", "neck", "head", "logits"])
    rows["transfer_ms"] = rows.latency_ms - rows.device_ms - rows.server_ms
    table = saved(rows[["cut", "device_ms", "server_ms", "transfer_ms"]], tmp_path / "board.csv")
    _, result = calibrate(table, [table], out=tmp_path / "out")
    assert list(result.held_out.cut) == ["input", "stem", "b", "a", "neck", "head", "output"]
    assert list(result.held_out.twin_latency_ms) == pytest.approx(list(rows.latency_ms), rel=0.01)


def test_a_spreadsheets_table_is_read_with_its_own_headings_and_units(tmp_path):
    path = tmp_path / "export.csv"
    text = "Cut times of the board\n\nLayer;Edge time (s);Energy (mJ);kB\r\nStem;0,25;1.200,5;\r\n;;;\r\n"
    path.write_text(text, encoding="utf-16")
    columns = "cut=layer, device_s=edge time (s)"
    [row] = read_splits(open_splits(path, columns), columns).itertuples()
    assert (row.cut, row.device_ms, row.energy_j) == ("stem", 250, pytest.approx(1.2005))


def drive(path, stalls_ms=(), pause_s=0):
    """At 20 Hz. All that is sent during a stall is answered at its end."""
    time_s = np.arange(1200) / 20
    rtt_ms = np.random.default_rng(len(path.name)).lognormal(np.log(20), 0.15, len(time_s))
    for number, stall_ms in enumerate(stalls_ms, 1):
        rtt_ms += np.where(time_s >= 10 * number, np.maximum(stall_ms - 1000 * (time_s - 10 * number), 0), 0)
    time_s[201:] += pause_s
    return saved(pd.DataFrame({"time_s": time_s, "rtt_ms": rtt_ms}), path)


def test_a_links_trace_gives_back_its_stalls_and_not_its_logs_pause(tmp_path):
    path = drive(tmp_path / "drive.csv", stalls_ms=[600] * 4, pause_s=30)
    _, result = calibrate(path, [path], out=tmp_path / "out")
    errors = result.errors.set_index(["link", "percentile"]).error_percent
    assert errors["trace"].abs().max() < 12
    assert abs(errors["trace", 50]) < 2
    assert errors["jitter", 99] < -80


@pytest.mark.slow
def test_a_link_is_checked_on_the_end_of_its_log_and_then_fitted_to_all_of_it(tmp_path):
    rows = pd.read_csv(drive(tmp_path / "drive.csv"))
    rows.loc[800:, "rtt_ms"] *= 2
    table = saved(rows, tmp_path / "drive.csv")
    ran = CliRunner().invoke(app, ["calibrate", str(table), f"--out={tmp_path / 'out'}"])
    assert "fitted to 800 round trips, against 400 others" in ran.output
    assert list(pd.read_csv(tmp_path / "out/held-out.csv").error_percent) == pytest.approx([-50] * 6, abs=4)
    assert tasks_of(tmp_path / "out/trace.yaml").latency_ms.quantile(0.85) == pytest.approx(40, rel=0.1)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b\n1,2\n", {}, "needs the columns cut and device_ms for a device, or time_s and rtt_ms"),
        ("cut,time\n1,2\n", {}, "needs a column device_ms"),
        ("cut,device_ms\n", {}, "no rows follow the header"),
        ("cut,device_ms,latency_ms\n1,2,3\n", {}, "needs a column server_ms"),
        ("cut,device_ms\n1,2\n2,-3\n", {}, ":3: device_ms must be from 0"),
        ("cut,device_ms\n1,fast\n", {}, ":2: device_ms is 'fast', not a number"),
        ("cut,device_ms,server_ms,latency_ms\n1,20,30,0.06\n", {}, ":2: latency_ms is less than"),
        ("cut,device_ms,clock_mhz\n1,2,600\n2,3,\n", {}, ":3: this device has a clock in other rows"),
        ("cut,device_ms\n1,2\n2,3\n", {}, "too few measurements"),
        ("cut,device_ms\n=cmd(),2\n", {}, "cannot name a cut"),
        ("cut,device_ms\nlayer9,2\n", {"model_keys": {"model": "resnet18"}}, "has no cut 'layer9'"),
        ("cut,edge\n1,2\n", {"columns": "device_ms=egde"}, "no column is headed 'egde'"),
        ("cut,edge\n1,2\n", {"columns": "speed=edge"}, "write NAME=HEADING"),
        ("time_s,rtt_ms\n1,20\n2,21\n", {}, "2 round trips at different times are too few"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause_and_leaves_no_folder(tmp_path, text, options, cause):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        calibrate(tmp_path / "table.csv", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
