import os

from splitbed.services.network.tc import traffic_control


def tc_that_says(folder, monkeypatch, script):
    (folder / "tc").write_text(f"#!/bin/sh\ntee -a {folder}/commands | {script}\n")
    (folder / "tc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_a_kernel_without_tbf_leaves_the_shaping_to_user_space(tmp_path, monkeypatch, caplog):
    tc_that_says(tmp_path, monkeypatch, "if grep -q tbf; then echo 'qdisc kind is unknown' >&2; exit 1; fi")
    assert traffic_control("127.0.0.1", 2) is None
    assert "qdisc kind is unknown" in caplog.text
    assert (tmp_path / "commands").read_text().splitlines()[-1] == "qdisc del dev lo root"


def test_a_kernel_that_has_everything_is_asked_for_rates_only(tmp_path, monkeypatch):
    tc_that_says(tmp_path, monkeypatch, "cat >/dev/null")
    assert traffic_control("127.0.0.1", 2).shape(1, 100) == 250_000
    commands = (tmp_path / "commands").read_text()
    assert "tbf" in commands
    assert "netem" not in commands
