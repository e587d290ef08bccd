"""Images for `service.image`, and what must hold of a run with them on any runtime."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

from live.harness import TWO_CELLS, assert_nothing_lost, events, wait_for_results

from splitbed.experiments.app_checks import replay, source_of
from splitbed.results.history import check_history
from splitbed.services.status import MoveRequest

EXAMPLE = Path(__file__).parents[2] / "examples/container"
_SPLITBED = os.environ.get("SPLITBED_IMAGE", "splitbed:dev")


def _build(tag, *arguments, given=None):
    command = ["docker", "build", "--network=host", f"--tag={tag}", *map(str, arguments)]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return tag


@cache
def example_image():
    base = [f"--build-arg=BASE_IMAGE={name}"] if (name := os.environ.get("BASE_IMAGE")) else []
    return _build("splitbed-test-tally:1", *base, EXAMPLE)


@cache
def probe_image():
    """It asks to be root."""
    command = ["python", "-c", Path(__file__).with_name("probe_app.py").read_text()]
    lines = [f"FROM {_SPLITBED}", "USER root", f"ENTRYPOINT {json.dumps(command)}"]
    return _build("splitbed-test-probe:1", "-", given="\n".join(lines))


@cache
def quitting_image():
    return _build("splitbed-test-quits:1", "-", given=f'FROM {example_image()}\nENTRYPOINT ["/no-such-file"]')


def with_image(image, **service):
    return TWO_CELLS | {"duration_s": 3600, "time_scale": 2, "service": {"image": image, **service}}


def migrate(testbed, node):
    (before,) = wait_for_results(testbed).services
    (move,) = testbed.client.move(MoveRequest(node, before.id))
    assert move.status == "completed"
    wait_for_results(testbed)


def serving_unit(testbed):
    (service,) = wait_for_results(testbed).services
    return service.id.partition(".")[0]


def assert_counted_once(run):
    for _, effects in run.effects.sort_values("seq").groupby("ue"):
        assert [json.loads(text)["seen"] for text in effects.result] == list(range(1, len(effects) + 1))


def check_example_run(run):
    assert_nothing_lost(run)
    assert_counted_once(run)
    assert "completed" in set(run.migrations.status)
    assert run.effects.service.nunique() > 1
    assert replay(run, source_of(run.scenario)) == []
    assert any("tally listens" in log.read_text() for log in run.path.glob("logs/service-*-app.log"))


def outlast_the_probes_mishaps(testbed):
    testbed.wait_until(lambda status: status.failed >= 3 and status.submitted > 26)
    wait_for_results(testbed)
    return testbed.finish()


def check_probe_run(run):
    """Returns what the probe saw from inside."""
    assert check_history(run) == []
    assert_counted_once(run)
    failed = run.tasks[run.tasks.status != "completed"].set_index("task_id").reason
    assert failed.to_dict() == {"1-2": "app_error", "1-6": "app_timeout", "1-10": "app_timeout"}
    assert set(events(run, "app").subject) >= {"task 1-2", "task 1-6", "task 1-10"}
    assert len(events(run, "recovery")) >= 2
    logs = "".join(log.read_text() for log in run.path.glob("logs/*"))
    for words in ("the probe crashes now", "exited with code 7", "the app's container no longer answers"):
        assert words in logs
    inside = json.loads(run.effects.set_index("task_id").result["0-0"])
    assert inside["user"] == [10002, 10002]
    assert (inside["capabilities"], inside["no_new_privileges"], inside["secrets"]) == (0, 1, [])
    assert inside["memory_bytes"] == str(2 * 2**30)
    return inside


NEEDS_HYPOTHESIS = """\
import hypothesis

import splitbed


class Mine(splitbed.App):
    def handle(self, state, task):
        return hypothesis.__name__
"""
