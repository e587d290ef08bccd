"""What is said about, and done on, machines unlike this one. Their programs are stand-in scripts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from splitbed.runtimes.driver.testbed import Options
from splitbed.runtimes.kubernetes import access
from splitbed.runtimes.local.testbed import LocalTestbed
from splitbed.runtimes.preflight.checkup import inotify_limits

ROOT = Path(__file__).parents[2]


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo Redis server v=6.0.16 sha=00000000:0 malloc=jemalloc-5.2.1", "version 6.0, and 6.2 or later"),
        ("echo libssl.so.3: cannot open >&2; exit 127", "libssl.so.3: cannot open"),
        ("echo Redis server v=6.2.0 sha=00000000:0", None),
        ("echo Server v=10.0.1 sha=00000000:0", None),
    ],
)
def test_an_old_or_broken_redis_is_named(install, script, cause):
    install("redis-server", script)
    assert [cause in problem for problem in LocalTestbed.problems(Options())] == ([True] if cause else [])


@pytest.mark.parametrize(("version", "old"), [("3.9.4", True), ("3.12.3", True), ("3.13.0", False)])
def test_an_old_helm_is_named(install, version, old):
    install("helm", f"""echo 'version.BuildInfo{{Version:"v{version}", GoVersion:"go1.20.8"}}'""")
    assert ("3.13 or later is needed" in access.problems("lab")[0]) == old


def test_low_inotify_limits_come_with_the_command_that_raises_them():
    finding = inotify_limits({"max_user_instances": 128, "max_user_watches": 1_000_000})
    assert "`sudo sysctl fs.inotify.max_user_instances=512`" in finding.text
    assert inotify_limits({"max_user_instances": 512, "max_user_watches": 524_288}).verdict == "ok"


def demo_commands(install, system, processor):
    install("uname", f'test "$1" = -s && echo {system} || echo {processor}')
    command = ["make", "--dry-run", "--always-make", "demo", "CONDA_TOOL=conda"]
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def test_only_x86_asks_conda_forge_for_prometheus(install):
    assert "prometheus" in demo_commands(install, "Linux", "x86_64")
    on_arm = demo_commands(install, "Linux", "aarch64")
    assert "prometheus" not in on_arm
    assert "install-servers" in on_arm


def test_on_macos_the_demo_runs_in_docker(install):
    commands = demo_commands(install, "Darwin", "arm64")
    assert commands.index("docker build") < commands.index("run demo --runtime docker")
    assert not [word for word in ("prometheus", "install-servers") if word in commands]


@pytest.mark.parametrize("loads", [True, False])
def test_minikube_gets_all_cpus_and_a_silent_failure_to_load_is_caught(install, tmp_path, loads):
    (tmp_path / "images").write_text("docker.io/library/splitbed:dev\n")
    install("docker", "echo 12")
    install("splitbed", "echo Testbed abc is running.")
    install(
        "minikube",
        f"""case "$1 $2" in
        start*) echo "$@" ;;
        "image ls") echo docker.io/library/splitbed:dev2; cat images ;;
        "image rm") : >images ;;
        "image load") {"echo docker.io/library/splitbed:dev >images" if loads else ":"} ;;
        esac""",
    )
    done = subprocess.run(
        [ROOT / "k8s/cluster", "up", "minikube", "demo"],
        env=os.environ | {"BIN": str(tmp_path), "IMAGE": "splitbed:dev", "CLUSTER": "lab"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "--cpus 12" in done.stdout
    assert ("is running" in done.stdout, "did not load splitbed:dev" in done.stderr) == (loads, not loads)
