"""The scenario that an agent is trained or checked for, with its model's costs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from splitbed.profiles import scenario_profile, with_kinds
from splitbed.scenario.load import load_scenario
from splitbed.scenario.model import Scenario
from splitbed.world.profile import Profile


def load_setting(source: str, overrides: Mapping[str, Any] | None = None) -> tuple[Scenario, Profile]:
    """A run's folder gives its scenario with the profile that it ran with, so that no model is needed."""
    saved, profile = Path(source, "scenario.yaml"), Path(source, "profile.json")
    if saved.is_file() and profile.is_file():
        return load_scenario(saved, overrides or {}), Profile.from_json(profile.read_bytes())
    scenario = with_kinds(load_scenario(source, overrides or {}))
    return scenario, scenario_profile(scenario)
