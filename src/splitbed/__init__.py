"""A testbed for DNN inference split across phones, edge servers, network nodes and the cloud.

These names are the public API. Each is imported on first use, so that the command starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from splitbed.agents.loading import make_agent as make_agent
    from splitbed.control.api import Context as Context
    from splitbed.control.api import MigrationAgent as MigrationAgent
    from splitbed.control.api import MigrationDecision as MigrationDecision
    from splitbed.control.api import MigrationObservation as MigrationObservation
    from splitbed.control.api import OffloadAgent as OffloadAgent
    from splitbed.control.api import OffloadDecision as OffloadDecision
    from splitbed.control.api import OffloadObservation as OffloadObservation
    from splitbed.control.api import PartitionAgent as PartitionAgent
    from splitbed.control.api import PartitionDecision as PartitionDecision
    from splitbed.control.api import PartitionObservation as PartitionObservation
    from splitbed.errors import InputError as InputError
    from splitbed.experiments.compare import compare as compare
    from splitbed.results.loading import load_run as load_run
    from splitbed.scenario.load import load_scenario as load_scenario
    from splitbed.scenario.model import Scenario as Scenario
    from splitbed.world.profile import Profile as Profile

_MODULES = {
    "Context": "control.api",
    "InputError": "errors",
    "MigrationAgent": "control.api",
    "MigrationDecision": "control.api",
    "MigrationObservation": "control.api",
    "OffloadAgent": "control.api",
    "OffloadDecision": "control.api",
    "OffloadObservation": "control.api",
    "PartitionAgent": "control.api",
    "PartitionDecision": "control.api",
    "PartitionObservation": "control.api",
    "Profile": "world.profile",
    "Scenario": "scenario.model",
    "compare": "experiments.compare",
    "load_run": "results.loading",
    "load_scenario": "scenario.load",
    "make_agent": "agents.loading",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'splitbed' has no attribute {name!r}")
    return getattr(importlib.import_module(f"splitbed.{_MODULES[name]}"), name)
