"""The folder that gives units a run's scenario and profile, and every file that the scenario names."""

from pathlib import Path

from splitbed.scenario.model import Scenario
from splitbed.world.profile import Profile

SCENARIO_FILE = "scenario.json"
PROFILE_FILE = "profile.json"


def read_bundle(folder: Path) -> tuple[Scenario, Profile]:
    scenario = Scenario.model_validate_json((folder / SCENARIO_FILE).read_bytes())
    return scenario, Profile.from_json((folder / PROFILE_FILE).read_bytes())
