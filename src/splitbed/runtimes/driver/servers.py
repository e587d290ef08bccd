"""How Redis and Prometheus are configured, in whatever runtime."""

from typing import Any

from splitbed.monitoring import RULES_FILE

REDIS_OPTIONS = (
    # The log is written before each reply, so killing Redis loses nothing that it confirmed. Syncing to
    # disk would only guard against losing the host, which ends the run anyway.
    *("--appendonly", "yes", "--appendfsync", "no", "--save", ""),
    *("--loglevel", "warning"),
)


def prometheus_config(controller: str, rules_file: str = str(RULES_FILE)) -> dict[str, Any]:
    """Prometheus asks the controller, at HOST:PORT, which units there are."""
    discovery = {"url": f"http://{controller}/targets", "refresh_interval": "2s"}
    return {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [rules_file],
        "scrape_configs": [{"job_name": "splitbed", "http_sd_configs": [discovery]}],
    }
