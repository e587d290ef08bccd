"""Calibrates on a third of SPLINTER's configurations, and gives the twin's error on the others.

The data is that of github.com/hpc-tuwien/SPLINTER: VGG16 and a ViT, split between a small board and a server.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from calibration_splits import SPLINTER_CONFIGURATION, splinter_fitted

from splitbed.experiments.calibrate.splits import SplitCalibration, errors_of
from splitbed.experiments.calibrate.study import calibrate

COLUMNS = (
    "cut=layer,device=edge-accelerator,clock_mhz=cpu-freq,server=server-accelerator,kib=tensor size (KB),"
    "device_ms=avg latency edge (ms),server_ms=avg latency cloud (ms),latency_ms=latency,"
    "energy_j=avg energy edge (J)"
)


def calibrated(table: Path, folder: Path) -> SplitCalibration:
    rows = pd.read_csv(table, dtype=str, keep_default_na=False)
    configurations = rows[SPLINTER_CONFIGURATION].agg(",".join, axis=1)
    fitted = configurations.isin(splinter_fitted(configurations))
    rows[fitted].to_csv(folder / "fitted.csv", index=False)
    rows[~fitted].to_csv(folder / "others.csv", index=False)
    _, result = calibrate(folder / "fitted.csv", [folder / "others.csv"], COLUMNS, folder / "out")
    assert isinstance(result, SplitCalibration)
    return result


def show(title: str, held_out: pd.DataFrame) -> None:
    print(f"\n{title}, error in % on {len(held_out)} configurations")
    print(errors_of(held_out).to_string(float_format="%.1f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a copy of the repository")
    pool, held_out = parser.parse_args().folder / "data" / "simulation pool", []
    for model in ("vgg16", "vit"):
        with tempfile.TemporaryDirectory() as scratch:
            result = calibrated(pool / f"simulation_pool_{model}.csv", Path(scratch))
        show(f"{model}, fitted to {result.fitted_configurations}", result.held_out)
        held_out.append(result.held_out)
    show("Both", pd.concat(held_out))


if __name__ == "__main__":
    main()
