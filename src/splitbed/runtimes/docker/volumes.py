"""Under Compose, a one-shot container runs this module to write the secrets and the servers' settings."""

import secrets
import sys

from splitbed.runtimes.docker.compose import SITE
from splitbed.runtimes.driver.blueprint import BUNDLE
from splitbed.runtimes.driver.gpus import gpu_nodes
from splitbed.runtimes.driver.servers import write_settings
from splitbed.scenario.model import Scenario
from splitbed.services.base.bundle import read_bundle


def refusals(scenario: Scenario) -> list[str]:
    """docker-compose.yml has a fixed set of containers."""
    keys = {"service.image": scenario.service.image, "accelerator: cuda": gpu_nodes(scenario)}
    return [f"Compose cannot run {key}; use --runtime docker" for key, given in keys.items() if given]


if __name__ == "__main__":
    if problems := refusals(read_bundle(SITE.root / BUNDLE)[0]):
        sys.exit("\n".join(problems))
    write_settings(SITE, SITE.root, secrets.token_urlsafe(24))
