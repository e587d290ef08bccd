import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from PIL import Image
from typer.testing import CliRunner

from splitbed.cli.scenario import commands
from splitbed.scenario.load import benchmarks, dump_scenario, examples, load_scenario

SCHEMA = Path(__file__).parents[2] / "docs" / "scenario.schema.json"


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == json.loads(run("schema")), f"run: splitbed schema > {SCHEMA}"


def test_the_schema_accepts_the_examples_and_catches_a_typo():
    validator = jsonschema.Draft202012Validator(json.loads(run("schema")))
    for path in examples().values():
        validator.validate(yaml.safe_load(dump_scenario(load_scenario(path))))
    highway = yaml.safe_load(examples()["highway"].read_text())
    validator.validate(highway)
    assert not validator.is_valid(highway | {"sed": 1})


def test_validate_says_how_well_the_cells_cover_the_ues(scenario_file):
    ues = [{"count": 3, "position_m": [0, 0]}, {"position_m": [900, 0]}]
    path = scenario_file(workload={"synthetic": {}}, ues=ues)
    assert "in coverage for 75%" in run("validate", path)
    assert run("validate", path, "--resolved") == dump_scenario(load_scenario(path))


def test_validate_takes_the_options_that_change_a_scenario(scenario_file, problems):
    path = scenario_file(workload={"synthetic": {}})
    options = ["--set", "ues.0.count=5", "--agent", "migration=never", "--seed", 9, "--duration", 7]
    resolved = yaml.safe_load(run("validate", path, *options, "--resolved"))
    assert (resolved["ues"][0]["count"], resolved["agents"]["migration"]) == (5, "never")
    assert (resolved["seed"], resolved["duration_s"]) == (9, 7)
    assert "ues.0.count (overridden)" in problems(run, "validate", path, "--set", "ues.0.count=0")[0]


def test_examples_are_listed_and_copied_with_their_files(tmp_path):
    assert [line.split()[0] for line in run("examples").splitlines()] == [*examples(), *benchmarks()]
    run("examples", "lte-trace", "--to", tmp_path)
    trace = load_scenario(tmp_path / "lte-trace.yaml").links[0].trace
    assert trace.parent == tmp_path and trace.is_file() and (tmp_path / SCHEMA.name).is_file()


def test_copying_an_example_never_overwrites_an_edit(write, problems):
    path = write("highway.yaml", "mine")
    assert "already exists" in problems(run, "examples", "highway", "--to", path.parent)[0]
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 0 0 10 30 40\n5 1 1", {"tracks": 2, "duration_s": 10, "mean_speed_mps": 5}),
        ("0 2\n1 0\n2 4\n", {"mean_mbps": 2, "duration_s": 3, "outage_s": 1}),
    ],
)
def test_inspect_summarises_and_plots(text, expected, write, tmp_path):
    figures = json.loads(run("inspect", write("$a_$", text), "--json", "--plot", tmp_path / "plot.png"))
    assert figures.items() >= expected.items()
    with Image.open(tmp_path / "plot.png") as plot:
        assert len(plot.getcolors(1 << 20)) > 50


def test_inspect_needs_a_speed_for_a_trace_without_times(write, problems):
    path = write("route.csv", "x,y\n0,0\n30,40\n")
    assert "no times" in problems(run, "inspect", path)[0]
    assert json.loads(run("inspect", path, "--json", "--speed", 5))["duration_s"] == 10
