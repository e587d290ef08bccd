import math

import networkx as nx
import numpy as np
import pytest

from splitbed.scenario.load import dump_scenario, load_scenario
from splitbed.scenario.traces import load_traces
from splitbed.world.mobility import Motion

SITES = "SITE_ID,LATITUDE,LONGITUDE,NAME\n7,60.00,10.00,Mill\n8,60.01,10.00,Quay\n9,60.00,10.02,Hill\n"


@pytest.fixture
def with_stations(scenario_with):
    return lambda stations, **keys: scenario_with(**{"nodes": [], "links": [], "stations": stations} | keys)


def test_a_grid_links_each_station_to_its_four_neighbours(with_stations):
    scenario = with_stations({"grid": {"rows": 3, "columns": 4, "spacing_m": 100, "origin_m": [5, 0]}})
    at = {node.name: node.position_m for node in scenario.edges}
    assert (at["edge-1"], at["edge-2"], at["edge-12"]) == ((5, 0), (105, 0), (305, 200))
    assert [math.dist(*map(at.get, link.between)) for link in scenario.links] == [100] * 17


def test_backhaul_to_a_hub_and_other_keys_may_name_stations(with_stations):
    scenario = with_stations(
        {"grid": {"rows": 1, "columns": 2}, "prefix": "bs", "backhaul": {"to": "cloud", "delay_ms": 7}},
        nodes=[{"name": "cloud", "role": "cloud"}],
        faults=[{"at_s": 1, "cut": ["bs-2", "cloud"]}],
    )
    assert [(*link.between, link.delay_ms) for link in scenario.links] == [
        ("bs-1", "cloud", 7),
        ("bs-2", "cloud", 7),
    ]


def test_scattered_and_shared_sites_get_a_sparse_connected_backhaul(with_stations, write):
    points = np.random.default_rng(0).normal(size=(60, 2)).round(1) * 500
    points[30:] += 20_000
    write("sites.csv", "x,y\n" + "".join(f"{x},{y}\n" for x, y in [*points, *points[:5]]))
    scenario = with_stations({"file": "sites.csv"})
    graph = nx.Graph(link.between for link in scenario.links)
    assert (
        len(graph) == len(np.unique(points, axis=0))
        and nx.is_connected(graph)
        and len(scenario.links) < 3 * 60
    )


def test_stations_and_gps_tracks_share_one_plane_also_after_a_dump(with_stations, write):
    write("sites.csv", SITES)
    write("drive.csv", "time,lat,lon\n0,60.01,10.00\n100,60.00,10.02\n")
    scenario = with_stations({"file": "sites.csv"}, ues=[{"mobility": {"trace": "drive.csv"}}])
    scenario = load_scenario(write("resolved.yaml", dump_scenario(scenario)))
    mill, quay, hill = (node.position_m for node in scenario.edges)
    # At 60 degrees north, a degree spans 111,412 m of latitude and 55,800 m of longitude.
    assert np.subtract(quay, mill) == pytest.approx([0, 1114.1], abs=0.5)
    assert np.subtract(hill, mill) == pytest.approx([1116.0, 0], abs=0.5)
    ends = Motion(scenario, load_traces(scenario)).positions_over([0, 100])[:, 0]
    assert ends == pytest.approx(np.array([quay, hill]), abs=0.01)


def test_limit_keeps_the_nearest_with_their_row_numbers(with_stations, write):
    write("sites.csv", SITES)
    scenario = with_stations({"file": "sites.csv", "limit": 2}, origin_deg=[60.0, 10.02])
    assert [node.name for node in scenario.edges] == ["edge-1", "edge-3"]


def test_the_cells_of_one_mast_are_one_station(with_stations, write):
    write(
        "cells.csv", "cell,lon,lat,created\n1,10,60,1600000000\n2,10,60,1600000000\n3,10,60.01,1600000000\n"
    )
    assert [node.name for node in with_stations({"file": "cells.csv", "limit": 2}).edges] == [
        "edge-1",
        "edge-3",
    ]


def test_a_track_swapped_against_the_stations_is_refused(with_stations, write, problems):
    write("sites.csv", SITES)
    write("drive.csv", "time,lat,lon\n0,10.00,60.01\n100,10.02,60.00\n")
    scenario = with_stations({"file": "sites.csv"}, ues=[{"mobility": {"trace": "drive.csv"}}])
    (problem,) = problems(load_traces, scenario)
    assert "drive.csv:2:" in problem and "swapped" in problem


@pytest.mark.parametrize(
    ("stations", "sites", "expected"),
    [
        ({"file": "sites.csv"}, SITES + "10,10.01,60.00,Swap\n", "sites.csv:5: 10.01, 60.0 is"),
        ({"file": "sites.csv"}, "name,height\na,1\n", "add columns x and y"),
        ({"file": "sites.csv"}, "x,y\n10.0,60.0\n10.02,60.01\n", "look like degrees"),
        ({"grid": {"rows": 40, "columns": 40}}, "", "set `limit`"),
        ({"grid": {"rows": 1, "columns": 3}, "backhaul": {"to": "hub"}}, "", "unknown node 'hub'"),
    ],
)
def test_bad_stations_give_one_problem(stations, sites, expected, with_stations, write, problems):
    write("sites.csv", sites)
    (problem,) = problems(with_stations, stations, faults=[{"at_s": 1, "kill": "edge-2"}])
    assert expected in problem
