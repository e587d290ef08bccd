"""`service.image` under the docker and local runtimes, and what the splitbed image may lack."""

import subprocess
import sys
import time

import pytest
from live.harness import TWO_CELLS, start, wait_for_results, write_scenario
from runtimes import app_images
from runtimes.app_images import example_image, probe_image, quitting_image, with_image

import splitbed
from splitbed.errors import InputError

pytestmark = [pytest.mark.docker, pytest.mark.timeout(400)]


def states(api):
    found = api.containers(all=True, filters={"label": "splitbed.role=app"})
    return {container["Names"][0]: container["State"] for container in found}


@pytest.fixture(autouse=True)
def no_app_is_left(api):
    before = states(api).keys()
    yield
    assert states(api).keys() <= before


def check_fault(api, testbed, action, state):
    unit = app_images.serving_unit(testbed)
    name = f"/splitbed-{testbed.listing.id}-{unit}-app"
    assert states(api)[name] == "running"
    testbed.client.inject({action: unit.removeprefix("service-").rpartition("-")[0], "for_s": 1})
    until_s = time.monotonic() + 30
    while states(api).get(name) != state:
        assert time.monotonic() < until_s
        time.sleep(0.05)
    wait_for_results(testbed, 8)


def test_a_container_in_c_migrates_and_shares_its_services_faults(tmp_path, api):
    with start(tmp_path, with_image(example_image()), runtime="docker") as testbed:
        app_images.migrate(testbed, "edge-b")
        check_fault(api, testbed, "pause", "paused")
        check_fault(api, testbed, "kill", "exited")
        run = testbed.finish()
    app_images.check_example_run(run)


@pytest.mark.long
def test_a_confined_container_that_crashes_and_hangs_costs_only_those_tasks(tmp_path, api):
    with start(tmp_path, with_image(probe_image()), runtime="local") as testbed:
        mine = api.containers(filters={"label": f"splitbed.testbed={testbed.listing.id}"})
        assert {port["IP"] for container in mine for port in container["Ports"]} == {"127.0.0.1"}
        run = app_images.outlast_the_probes_mishaps(testbed)
    assert app_images.check_probe_run(run)["most_threads"] == "2048"


def test_an_image_is_checked_and_measured_for_the_twin(tmp_path):
    scenario = write_scenario(tmp_path, with_image(example_image()) | {"duration_s": 3})
    command = [sys.executable, "-m", "splitbed", "app", "check", f"--scenario={scenario}", "--port=9100"]
    done = subprocess.run([*command, f"--image={example_image()}"], capture_output=True, text=True)
    assert f"{example_image()} passed" in done.stdout, done.stdout + done.stderr
    run = splitbed.run(scenario, runtime="twin", out=tmp_path / "run")
    assert run.profile.app.state_bytes[-1] > 16
    assert (run.tasks.app_ms > 0).all()


@pytest.mark.parametrize("runtime", ["local", "docker"])
def test_an_image_that_is_missing_or_cannot_start_is_named(runtime, tmp_path):
    with pytest.raises(InputError, match="Docker has no image splitbed-test-none:1"):
        splitbed.run(with_image("splitbed-test-none:1"), runtime=runtime, out=tmp_path / "run")
    with pytest.raises(InputError, match=r"(?s)quits:1 stopped.*/no-such-file"):
        splitbed.run(with_image(quitting_image()), runtime=runtime, out=tmp_path / "run")


def test_a_package_that_the_image_lacks_is_named_before_the_run(tmp_path):
    (tmp_path / "mine.py").write_text(app_images.NEEDS_HYPOTHESIS)
    scenario = write_scenario(tmp_path, TWO_CELLS | {"service": {"app": "mine.py"}})
    with pytest.raises(
        InputError, match=r'mine.py, line 1, imports hypothesis.*make image PACKAGES="hypothesis"'
    ):
        splitbed.run(scenario, runtime="docker", out=tmp_path / "run")


def test_a_gpu_that_the_container_cannot_use_is_named_before_the_run(tmp_path):
    """Whether Docker has none to give, or the usual image has no runtime for it."""
    nodes = [node | {"accelerator": "cuda"} for node in TWO_CELLS["nodes"]]
    with pytest.raises(InputError, match=r"node edge-a, edge-b: .*accelerator: cuda"):
        splitbed.run(TWO_CELLS | {"nodes": nodes}, runtime="docker", out=tmp_path / "run")
