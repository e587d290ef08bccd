"""One piece of a sweep, which a process of its own carries out here or in a pod."""

import signal
import sys
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from splitbed.errors import InputError, RunError
from splitbed.results.folder import write_json
from splitbed.runtimes.driver.launch import run_scenario
from splitbed.runtimes.prepare import Prepared
from splitbed.scenario.load import dump_scenario
from splitbed.scenario.model import Scenario
from splitbed.scenario.workload import SyntheticTasks
from splitbed.world.profile import Profile
from splitbed.world.synthetic import synthetic_profile

if TYPE_CHECKING:
    from splitbed.experiments.compare.parcel import Parcel
    from splitbed.training.learner import TrainingConfig


class Job(msgspec.Struct, tag=True):
    out: str

    @property
    def log(self) -> Path:
        return Path(self.out + ".log")

    @property
    def is_live(self) -> bool:
        """Then it must be given the time to remove its testbed."""
        return False

    @abstractmethod
    def warm_up(self) -> None:
        """Load what all jobs of its kind need, once, so that every fork inherits it."""

    @abstractmethod
    def run(self) -> None: ...

    @abstractmethod
    def for_pods(self, parcel: "Parcel") -> Self:
        """The same job on the parcel's copies of its files."""

    @abstractmethod
    def on_return(self) -> None:
        """Make the folder that came from a pod what it would have been here."""

    def run_and_exit(self) -> None:
        try:
            self.run()
        except (InputError, RunError) as error:
            print(str(error).replace("\n", "; "), file=sys.stderr)
            sys.exit(2 if isinstance(error, InputError) else 1)

    def cause_of(self, exit_code: int) -> str:
        if exit_code < 0:
            return f"signal {-exit_code} ({signal.strsignal(-exit_code)})"
        lines = self.log.read_text(errors="replace").strip().splitlines()
        return f"{lines[-1]} (see {self.log})" if lines else f"exit code {exit_code}"


class RunJob(Job):
    scenario: str
    profile: str
    seed: int
    runtime: str
    context: str | None

    @property
    def is_live(self) -> bool:
        return self.runtime != "twin"

    def warm_up(self) -> None:
        """Load or compile the twin's kernel."""
        if self.is_live:
            return
        from splitbed.twin.run import simulate

        tasks = SyntheticTasks()
        scenario = Scenario.model_validate(
            {
                "duration_s": 2,
                "workload": {"synthetic": tasks},
                "nodes": [{"name": "edge", "role": "edge"}],
                "ues": [{"position_m": [1, 0]}],
            }
        )
        simulate(scenario, synthetic_profile(tasks))

    def run(self) -> None:
        prepared = Prepared(self._seeded(), Profile.from_json(self.profile))
        run_scenario(
            prepared, self.runtime, Path(self.out), context=self.context, report=False, monitoring=False
        )

    def for_pods(self, parcel: "Parcel") -> Self:
        return msgspec.structs.replace(self, scenario=parcel.add_scenario(self.scenario))

    def on_return(self) -> None:
        if (saved := Path(self.out, "scenario.yaml")).exists():
            saved.write_text(dump_scenario(self._seeded()), "utf-8")

    def _seeded(self) -> Scenario:
        return Scenario.model_validate_json(self.scenario).model_copy(update={"seed": self.seed})


class Score(msgspec.Struct):
    cost: float | None
    """Of a task. None if the run does not count."""
    left_out: str = ""


class ScoreJob(RunJob):
    """A run in the twin that keeps no records. `out` is a file, which gets its `Score`."""

    def run(self) -> None:
        from splitbed.twin.score import score

        found = score(self._seeded(), Profile.from_json(self.profile))
        problems = " ".join(found.invalid_because)
        write_json(Path(self.out), Score(None if problems else found.cost_per_task, problems))


class TrainingJob(Job):
    """Training is imported late, since comparisons need no torch."""

    settings: dict[str, Any]
    draws: bool = True
    """The image has no matplotlib."""

    def warm_up(self) -> None:
        import splitbed.training.loop  # noqa: F401

    def run(self) -> None:
        from splitbed.training.loop import train

        train(self._config(), Path(self.out), resume=True, draw=self.draws)

    def for_pods(self, parcel: "Parcel") -> Self:
        settings = dict(self.settings)
        if settings["scenario"]:
            settings["scenario"] = parcel.add_setting(settings["scenario"], settings.get("overrides", {}))
        if Path(self.out).exists():
            parcel.add(Path(self.out).resolve())  # To resume from.
        return msgspec.structs.replace(self, settings=settings, draws=False)

    def on_return(self) -> None:
        from splitbed.training.loop import draw_curve, write_config

        if Path(self.out).exists():
            write_config(self._config(), Path(self.out))
            draw_curve(Path(self.out))

    def _config(self) -> "TrainingConfig":
        from splitbed.training.config import load_config

        return load_config(self.settings["algorithm"], self.settings)


AnyJob = RunJob | ScoreJob | TrainingJob


class Ending(msgspec.Struct):
    out: str
    exit_code: int
