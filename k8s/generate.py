"""Writes the chart's files/ from their sources, and renders k8s/splitbed.yaml: `make manifests`."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml

from splitbed.monitoring import RULES_FILE
from splitbed.runtimes.driver.servers import REDIS_OPTIONS, prometheus_config

ROOT = Path(__file__).parents[1]
CHART = ROOT / "charts/splitbed"
MANIFESTS = ROOT / "k8s/splitbed.yaml"

_GRAFANA_FOLDERS = {
    "dashboards": "dashboards",
    "datasources": "provisioning/datasources",
    "providers": "provisioning/dashboards",
}
_HEADER = """\
# Rendered from charts/splitbed by `make manifests`. Do not edit.
# It runs the demo, and needs a Secret named splitbed-secrets. See docs/kubernetes.md.
"""


def chart_files() -> dict[str, str]:
    """A chart can read nothing outside its own folder."""
    files = {
        "redis.json": json.dumps(REDIS_OPTIONS) + "\n",
        "prometheus.yml": yaml.safe_dump(prometheus_config("RELEASE-controller:8000", "/config/alerts.yml")),
        "alerts.yml": RULES_FILE.read_text("utf-8"),
    }
    for name, source in _GRAFANA_FOLDERS.items():
        for path in (ROOT / "services/grafana" / source).iterdir():
            files[f"grafana/{name}/{path.name}"] = path.read_text("utf-8")
    return files


def manifests() -> str:
    """With no Secret, whose values would be public once they are in a file."""
    command = ["helm", "template", "splitbed", str(CHART)]
    command += ["--set=secret.existing=splitbed-secrets,store.volume=claim"]
    return _HEADER + subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


if __name__ == "__main__":
    shutil.rmtree(CHART / "files", ignore_errors=True)
    for name, text in chart_files().items():
        (CHART / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (CHART / "files" / name).write_text(text, "utf-8")
    MANIFESTS.write_text(manifests(), "utf-8")
