"""Writes the secrets and the servers' settings. Under Compose, a one-shot container runs this module."""

import secrets
from pathlib import Path

import yaml

from splitbed.monitoring import RULES_FILE
from splitbed.runtimes.docker import blueprint as plan
from splitbed.runtimes.driver.servers import prometheus_config


def write_settings(root: Path, token: str) -> None:
    """`root` stands for the containers' root folder."""
    password = secrets.token_hex(24)
    prometheus = prometheus_config(f"controller:{plan.API_PORT}", str(plan.ALERTS_FILE))
    files = {
        plan.TOKEN_FILE: token,
        plan.PASSWORD_FILE: password,
        plan.REDIS_FILE: f"requirepass {password}\n",
        plan.PROMETHEUS_FILE: yaml.safe_dump(prometheus),
        plan.ALERTS_FILE: RULES_FILE.read_text("utf-8"),
    }
    for mounted, text in files.items():
        path = root / mounted.relative_to("/")
        path.parent.mkdir(exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    write_settings(Path("/"), secrets.token_urlsafe(24))
