"""The scenario that an agent is trained or checked for, with its model's costs."""

from collections.abc import Mapping
from typing import Any

from splitbed.profiles import scenario_profile, with_kinds
from splitbed.scenario.load import load_scenario
from splitbed.scenario.model import Scenario
from splitbed.world.profile import Profile


def load_setting(source: str, overrides: Mapping[str, Any] | None = None) -> tuple[Scenario, Profile]:
    scenario = with_kinds(load_scenario(source, overrides or {}))
    return scenario, scenario_profile(scenario)
