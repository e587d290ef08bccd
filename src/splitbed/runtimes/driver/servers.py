"""The secrets, and the files that configure Redis and Prometheus, in whatever runtime."""

import secrets
from pathlib import Path
from typing import Any

import yaml

from splitbed.monitoring import RULES_FILE
from splitbed.runtimes.driver.blueprint import ALERTS_FILE, PASSWORD_FILE, PROMETHEUS_FILE, TOKEN_FILE, Site


def prometheus_config(controller: str, rules_file: str = str(RULES_FILE)) -> dict[str, Any]:
    """Prometheus asks the controller, at HOST:PORT, which units there are."""
    discovery = {"url": f"http://{controller}/targets", "refresh_interval": "2s"}
    return {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [rules_file],
        "scrape_configs": [{"job_name": "splitbed", "http_sd_configs": [discovery]}],
    }


def prometheus_files(site: Site, controller_host: str) -> dict[Path, str]:
    config = prometheus_config(f"{controller_host}:{site.ports['controller']}", ALERTS_FILE.name)
    return {PROMETHEUS_FILE: yaml.safe_dump(config), ALERTS_FILE: RULES_FILE.read_text("utf-8")}


def write_settings(site: Site, folder: Path, token: str, controller_host: str = "controller") -> None:
    """`folder` is, or will become, the site's root."""
    password = secrets.token_hex(24)
    files = {TOKEN_FILE: token, PASSWORD_FILE: password, site.redis_file: f"requirepass {password}\n"}
    for name, text in (files | prometheus_files(site, controller_host)).items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text, "utf-8")
