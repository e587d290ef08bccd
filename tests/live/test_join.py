"""Real devices as UEs."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from live.harness import events, start, wait_for_results

from splitbed.errors import InputError
from splitbed.results.history import check_history
from splitbed.runtimes.joining.kit import JoinCode
from splitbed.runtimes.prepare import prepare
from splitbed.services.ue.joined import ABSENT_AFTER_S
from splitbed.twin.run import simulate

MODEL = f"{Path(__file__).parents[2] / 'benchmarks' / 'chaos_model.py'}:factory"
LAB = {
    "workload": {"model": MODEL, "rate_hz": 5, "arrivals": "periodic"},
    "nodes": [{"name": "edge", "role": "edge"}],
    "ues": [{"position_m": [20, 0]}, {"count": 2, "position_m": [30, 0], "joined": True}],
    "agents": {"partition": "edge"},
}
SPLITBED = [sys.executable, "-m", "splitbed"]


@contextlib.contextmanager
def running(*command, folder):
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def invited(testbed, folder, host="127.0.0.1"):
    with running(
        *SPLITBED, "invite", "--listen", f"{host}:0", "--testbed", testbed.listing.id, folder=folder
    ) as invite:
        yield next(line for line in invite.stdout if line.startswith("Copy ")).split()[-1]


def test_the_twin_and_slowed_time_refuse_a_real_device():
    prepared = prepare(LAB)
    with pytest.raises(InputError, match=r"ues\[1\].joined: a real device cannot join the twin"):
        simulate(prepared.scenario, prepared.profile)
    with pytest.raises(InputError, match="cannot be slowed"):
        prepare(LAB | {"time_scale": 2})


@pytest.mark.live
@pytest.mark.slow
def test_a_device_that_vanishes_returns_or_lies_affects_only_its_own_tasks(tmp_path):
    with start(tmp_path, LAB) as testbed, invited(testbed, tmp_path) as address:
        code = JoinCode.parse((tmp_path / "join-code.txt").read_text())
        assert (tmp_path / "join-code.txt").stat().st_mode & 0o077 == 0
        # A quick host would have the device back before it counts as gone.
        for away_s in (0, ABSENT_AFTER_S + 1):
            time.sleep(away_s)
            with running(*SPLITBED, "join", address, "--name", "pi", folder=tmp_path) as device:
                assert device.stdout.readline().startswith("Joined as UE 1.")
                wait_for_results(testbed, 20)

        def post(url, secret, **request):
            return httpx.post(url, headers={"Authorization": f"Bearer {secret}"}, trust_env=False, **request)

        relay, gateway = f"http://{address}", testbed.listing.addresses["Gateway"]
        assert post(f"{relay}/seat?name=x", "wrong").status_code == 401
        key = post(f"{relay}/seat?name=liar", code.secret).json()["key"]
        for secret in (code.secret, key):
            assert post(f"{testbed.listing.url}/api/stop", secret).status_code == 401
            assert post(f"{gateway}/tasks?ue=0", secret).status_code == 401
        assert post(f"{relay}/tasks", code.secret).status_code == 401
        times = {"queue_s": 0, "compute_s": 0, "round_trip_s": 0}
        assert (
            post(f"{relay}/tasks", key, params=times | {"cut": 1}, content=b"another model's").json()[
                "reason"
            ]
            == "error"
        )
        for cut in (99, len(prepare(LAB).profile.cuts) - 1):
            assert (
                "is no tensor"
                in post(f"{relay}/tasks", key, params=times | {"cut": cut}, content=b"\xc1").text
            )
        for lie in ("nan", -1, 1e12):
            assert (
                post(
                    f"{relay}/tasks", key, params=times | {"cut": 0, "queue_s": lie}, content=b"x"
                ).status_code
                == 422
            )
        (tmp_path / "other.txt").write_text(str(code._replace(kit_digest="0" * 64)))
        with running(*SPLITBED, "join", address, "--code-file", "other.txt", folder=tmp_path) as device:
            assert "not the model that the join code names" in device.stdout.read()
        wait_for_results(testbed)
        run = testbed.finish()
    assert check_history(run) == []
    assert run.tasks.groupby("ue").status.unique().map(set).to_dict() == {
        0: {"completed"},
        1: {"completed"},
        2: {"failed"},
    }
    predictions = run.completed.groupby("image").prediction.nunique()
    assert set(predictions) == {1}
    assert events(run, "device").detail.tolist()[:3] == ["joined", "left", "joined"]


@contextlib.contextmanager
def namespace():
    """Another host at the far end of a virtual cable. Gives the prefix that runs a command there."""
    name, near, far = (f"{stem}{os.getpid()}" for stem in ("splitbed-", "sbn", "sbf"))
    inside = ["ip", "netns", "exec", name]
    if (
        not (shutil.which("ip") and shutil.which("tc"))
        or subprocess.run(["ip", "netns", "add", name]).returncode
    ):
        pytest.skip("needs iproute2 and the right to make a network namespace")
    try:
        for command in (
            f"ip link add {near} type veth peer name {far} netns {name}",
            f"ip addr add 198.18.77.1/30 dev {near}",
            f"ip link set {near} up",
            f"ip -n {name} addr add 198.18.77.2/30 dev {far}",
            f"ip -n {name} link set {far} up",
        ):
            subprocess.run(command.split(), check=True)
        shape = [
            *inside,
            "tc",
            "qdisc",
            "replace",
            "dev",
            far,
            "root",
            "tbf",
            "burst",
            "4k",
            "latency",
            "2s",
            "rate",
        ]
        yield inside, lambda rate: subprocess.run([*shape, rate], check=True)
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


@pytest.mark.live
@pytest.mark.slow
def test_the_agents_cut_follows_the_rate_of_a_link_that_splitbed_does_not_shape(tmp_path):
    lab = LAB | {
        "workload": {"model": "resnet18", "rate_hz": 2, "arrivals": "periodic"},
        "nodes": [{"name": "edge", "role": "edge", "cpus": 8}],
        "ues": [{"position_m": [30, 0], "joined": True}],
        "agents": {"partition": "greedy"},
    }
    spans = {}
    with namespace() as (inside, set_rate), start(tmp_path, lab) as testbed:
        set_rate("300mbit")
        with (
            invited(testbed, tmp_path, "198.18.77.1") as address,
            running(*inside, *SPLITBED, "join", address, folder=tmp_path) as device,
        ):
            assert device.stdout.readline().startswith("Joined as UE 0.")
            for number, rate in enumerate(("300mbit", "500kbit", "300mbit")):
                set_rate(rate)
                time.sleep(4)
                spans[number] = testbed.status().time_s, wait_for_results(testbed, 4).time_s
            device.send_signal(signal.SIGINT)
            run = testbed.finish()
    cuts = [run.completed.cut[run.completed.submitted_s.between(*span)].mode()[0] for span in spans.values()]
    assert cuts == ["input", "output", "input"]
    assert run.tasks.radio_ms.max() > 150
    assert check_history(run) == []
