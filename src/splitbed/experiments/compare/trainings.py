"""Trains one agent for each of several seeds."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path

from splitbed.errors import InputError
from splitbed.experiments.compare.folder import locked
from splitbed.experiments.compare.jobs import Ending, TrainingJob
from splitbed.experiments.compare.plan import seeds_of
from splitbed.experiments.compare.workers import Workers
from splitbed.training import loop
from splitbed.training.config import load_config
from splitbed.training.learner import TrainingConfig

TABLE = "seeds.csv"


def train_seeds(
    config: TrainingConfig,
    seeds: int | Sequence[int],
    out: Path,
    resume: bool,
    workers: Workers,
    on_end: Callable[[Path, str], None],
) -> bool:
    """Each goes to `out`/seed-N. Returns whether all succeeded.

    Args:
        on_end: Told each training's folder, and why it failed if it did.
    """
    if problems := workers.problems():
        raise InputError(*problems)
    loop.check_unused(out, resume, started=any(out.glob("seed-*")))
    settings = config.model_dump(mode="json")
    configs = {
        out / f"seed-{seed}": load_config(config.algorithm, settings | {"seed": seed})
        for seed in seeds_of(seeds, {})
    }
    # This also refuses a bad scenario, or a folder of other settings, before any training starts.
    waiting = {
        str(folder): TrainingJob(str(folder), each.model_dump(mode="json"))
        for folder, each in configs.items()
        if not loop.is_finished(each, folder)
    }
    failed = set[Path]()

    def on_ending(ending: Ending) -> None:
        job = waiting[ending.out]
        if ending.exit_code:
            failed.add(Path(job.out))
        else:
            job.log.unlink()  # It holds only a progress bar.
        on_end(Path(job.out), job.cause_of(ending.exit_code) if ending.exit_code else "")

    out.mkdir(parents=True, exist_ok=True)
    with locked(out) as lock_fd:
        workers.run(list(waiting.values()), lock_fd, on_ending)
    _write_table(out, {each.seed: folder for folder, each in configs.items() if folder not in failed})
    return not failed


def _write_table(out: Path, folders: dict[int, Path]) -> None:
    """The last point of each learning curve."""
    rows = []
    for seed, folder in folders.items():
        with (folder / loop.CURVE).open(newline="", encoding="utf-8") as file:
            rows.append({"seed": seed} | list(csv.DictReader(file))[-1])
    with (out / TABLE).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]) if rows else ["seed"])
        writer.writeheader()
        writer.writerows(rows)
