"""The dashboards, provisioning and rules, as far as they can be checked without a run."""

import json
import re
import subprocess
import sys

import pytest
import yaml
from watch.locusts import ROOT

from splitbed.monitoring import RULES_FILE
from splitbed.runtimes.driver.machine import find_program
from splitbed.runtimes.driver.servers import prometheus_config

GRAFANA = ROOT / "services/grafana"
RULE_TESTS = ROOT / "services/prometheus/alerts.test.yml"
RULES = [rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]]


def contents(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}


def test_the_committed_dashboards_are_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, GRAFANA / "generate.py", tmp_path], check=True)
    assert contents(GRAFANA / "dashboards") == contents(tmp_path), "run `python services/grafana/generate.py`"


def test_dashboards_use_the_provisioned_data_source_at_the_scrape_interval():
    provisioned = yaml.safe_load((GRAFANA / "provisioning/datasources/prometheus.yaml").read_text())
    [source] = provisioned["datasources"]
    assert source["jsonData"]["timeInterval"] == prometheus_config("host:1")["global"]["scrape_interval"]
    for dashboard in map(json.loads, contents(GRAFANA / "dashboards").values()):
        for user in dashboard["panels"] + dashboard["annotations"]["list"]:
            assert user["datasource"] == {"type": source["type"], "uid": source["uid"]}


def test_timelines_have_one_page_and_no_row_for_each_service():
    panels = [
        panel for text in contents(GRAFANA / "dashboards").values() for panel in json.loads(text)["panels"]
    ]
    timelines = [panel for panel in panels if panel["type"] == "state-timeline"]
    assert {panel["targets"][0]["legendFormat"] for panel in timelines} == {"{{edge}}", "{{name}}"}
    assert not [panel for panel in timelines if panel["options"].get("perPage")]


def test_every_alert_has_a_rule_test_and_is_documented():
    cases = [
        case for test in yaml.safe_load(RULE_TESTS.read_text())["tests"] for case in test["alert_rule_test"]
    ]
    alerts = {rule["alert"] for rule in RULES}
    assert alerts == {case["alertname"] for case in cases if "exp_alerts" in case}
    assert alerts == {case["alertname"] for case in cases if "exp_alerts" not in case}
    assert alerts <= set(re.findall(r"`(\w+)`", (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")))


def promtool(*arguments):
    program = find_program("promtool")
    assert program, "install promtool; Debian and Ubuntu have it in the package `prometheus`"
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_promtool_accepts_the_configuration_and_its_rules(tmp_path):
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(prometheus_config("127.0.0.1:1")))
    assert f"{len(RULES)} rules found" in promtool("check", "config", tmp_path / "prometheus.yml")


@pytest.mark.slow
def test_alerts_fire_when_they_should_and_not_before():
    assert "SUCCESS" in promtool("test", "rules", RULE_TESTS)
