from pathlib import Path

import pytest

from splitbed.scenario.load import dump_scenario, examples, load_scenario, map_paths
from splitbed.scenario.topology import Topology

SAMPLE = Path(__file__).parent / "samples" / "version-1.yaml"
TEXT = SAMPLE.read_text()


def test_a_saved_version_1_file_opens():
    scenario = load_scenario(SAMPLE)
    assert (scenario.name, scenario.ue_count, scenario.faults[0].kill) == ("version-1", 6, "edge-a")
    assert Topology(scenario).chain("edge-b") == ["edge-b", "hop-1", "cloud"]


@pytest.mark.parametrize("name", examples())
def test_every_example_loads_and_dumps_back_equal(name, write):
    scenario = load_scenario(name)
    assert load_scenario(write("other.yaml", dump_scenario(scenario))) == scenario


@pytest.mark.parametrize("name", ["1e3", "no", "null", "007", "a: b #c", "Zürich", "", "<<"])
def test_text_that_looks_like_yaml_survives_a_dump(name, write):
    scenario = load_scenario(SAMPLE, {"name": name})
    assert load_scenario(write("other.yaml", dump_scenario(scenario))).name == name


@pytest.mark.parametrize(
    "content",
    [
        ("\ufeff" + TEXT.replace("\n", "\r\n")).encode(),
        TEXT.encode("utf-16"),
        TEXT.replace("1000", "1e3").replace("500", "5E+2"),
        TEXT.replace("duration_s: 60", "duration_s: 060").replace("1000", "1_000"),
        TEXT.replace("role: edge", "role: Edge").replace("live", "LIVE").replace("int8", "INT8"),
        TEXT.replace("version: 1", 'version: "1"').replace("count: 4", 'count: "4"'),
        TEXT + "pace: Yes\ncost:\nclustering:\n",
        TEXT.replace("{between: [edge-a", "&fast {between: [edge-a").replace(
            "[edge-b, hop-1], rate_mbps: 100, delay_ms: 2", "[edge-b, hop-1], <<: *fast"
        ),
    ],
)
def test_yaml_as_people_type_it(content, write):
    assert load_scenario(write(SAMPLE.name, content)) == load_scenario(SAMPLE)


def test_letter_case_does_not_change_the_defaults_that_a_word_brings(scenario_with):
    assert scenario_with(radio={"model": "Shared"}) == scenario_with(radio={"model": "shared"})


def test_overrides_reach_lists_and_sections_that_the_file_leaves_out():
    scenario = load_scenario(SAMPLE, {"seed": "7", "ues.1.count": 9, "cost.energy_weight": 0})
    assert (scenario.seed, scenario.ue_count, scenario.cost.energy_weight) == (7, 11, 0)


def test_an_override_changes_only_one_use_of_an_alias(write):
    path = write("a.yaml", "nodes: [{name: e, role: edge}]\nues: [&u {position_m: [1, 1]}, *u]")
    assert [group.count for group in load_scenario(path, {"ues.0.count": 5}).ues] == [5, 1]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("agents.partiton", "did you mean partition?"),
        ("ues.2.count", "from 0 to 1"),
        ("ues.count", "from 0 to 1"),
        ("seed.value", "seed has no value"),
        ("colour.red", "unknown key"),
    ],
)
def test_an_unknown_override_is_refused(key, expected, problems):
    (problem,) = problems(load_scenario, SAMPLE, {key: 1})
    assert expected in problem and "(overridden)" in problem


PATHS = {
    "workload": {"model": "net.py:make", "images": "photos", "codec": "codecs/mine"},
    "links": [{"between": ["edge", "cloud"], "trace": "lte.txt"}],
    "ues": [{"count": 1, "mobility": {"trace": "drive.gpx"}}],
    "agents": {
        "partition": "my.py:Mine:0.5",
        "offload": "poadq:q.safetensors",
        "migration": "my.py:Go:w.bin",
    },
}


def assert_paths_under(scenario, folder):
    workload, agents = scenario.workload, scenario.agents
    assert (workload.model, workload.codec) == (f"{folder}/net.py:make", f"{folder}/codecs/mine")
    assert workload.images == folder / "photos"
    assert (scenario.links[0].trace, scenario.ues[0].mobility.trace) == (
        folder / "lte.txt",
        folder / "drive.gpx",
    )
    assert agents.partition == f"{folder}/my.py:Mine:0.5"
    assert agents.offload == f"poadq:{folder}/q.safetensors"
    assert agents.migration == f"{folder}/my.py:Go:{folder}/w.bin"


def test_paths_are_relative_to_the_file(scenario_with, write):
    folder = write("w.bin", "").parent
    assert_paths_under(scenario_with(**PATHS), folder)


def test_paths_in_overrides_are_relative_to_the_working_directory(scenario_file, write, monkeypatch):
    folder = write("elsewhere/w.bin", "").parent
    monkeypatch.chdir(folder)
    assert_paths_under(load_scenario(scenario_file(), PATHS), folder)


def test_a_cut_is_not_taken_for_a_folder_of_the_same_name(scenario_with, write):
    write("layer2/codec.json", "")
    assert scenario_with(agents={"partition": "fixed:layer2"}).agents.partition == "fixed:layer2"


def test_map_paths_rewrites_every_file_outside_the_workload(scenario_with, write, tmp_path):
    write("w.bin", "")
    scenario = scenario_with(**PATHS)
    moved = map_paths(scenario, lambda path: Path("/in") / path.name)
    assert moved.workload == scenario.workload
    assert str(tmp_path) not in moved.model_dump_json(exclude={"workload"})
    assert moved.agents.migration == "/in/my.py:Go:/in/w.bin"
    assert moved.ues[0].mobility.trace == Path("/in/drive.gpx")


@pytest.mark.parametrize("home", ["account", "."])
def test_paths_at_home_are_saved_with_a_tilde_and_load_back(home, write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / home))
    at_home, beside = tmp_path / "account", tmp_path / "account-2"
    changes = {
        "name": f"{at_home}/name",
        "workload.model": f"{at_home}/net.py:factory",
        "workload.images": f"{beside}/photos",
        "workload.codec": f"{at_home}/codec",
        "agents.migration": f"mine:{at_home}/a,{at_home}/b",
        "agents.offload": f"{at_home}/mine.py:Mine:{at_home}/not-yet-written.csv",
    }
    scenario = load_scenario("demo", changes)
    dumped = dump_scenario(scenario)
    assert dumped.count("~/") == {"account": 4, ".": 5}[home]
    assert load_scenario(write("other.yaml", dumped)) == scenario


@pytest.mark.parametrize("name", examples())
def test_a_loaded_scenario_loads_again_unchanged(name):
    scenario = load_scenario(name)
    assert load_scenario(scenario) == scenario


def test_a_dict_is_a_scenario_and_is_left_alone(write, monkeypatch, problems):
    monkeypatch.chdir(write("walk.csv", "t,x,y\n0,0,0\n9,9,0\n").parent)
    given = {"nodes": [{"name": "edge", "role": "edge"}], "ues": [{"mobility": {"trace": "walk.csv"}}]}
    (group,) = load_scenario(given, {"ues.0.count": 3}).ues
    assert group.count == 3 and group.mobility.trace.is_absolute()
    assert given["ues"] == [{"mobility": {"trace": "walk.csv"}}]
    given["radio"] = given
    assert "hold itself" in problems(load_scenario, given)[0]
    assert "give a name" in problems(load_scenario, None)[0]
