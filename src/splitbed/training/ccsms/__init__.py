"""Trains CCSMS and its baselines, DQN and distributed DQN, in the twin."""

from splitbed.training.ccsms.config import CcsmsConfig
from splitbed.training.ccsms.learner import MigrationLearner
from splitbed.training.ccsms.path import PathLearner

Config = CcsmsConfig


def make_learner(config: CcsmsConfig) -> MigrationLearner | PathLearner:
    return PathLearner(config) if config.form == "path" else MigrationLearner(config)
