import gzip
import math
import tracemalloc

import numpy as np
import pytest

from splitbed.scenario.traces import collect, load_traces
from splitbed.scenario.traces.read import read_tracks
from splitbed.world.mobility import Motion

SUMO = """<?xml version="1.0"?>
<fcd-export>
  <timestep time="99.00"/>
  <timestep time="100.00"><vehicle id="a" x="-10" y="0" speed="10"/></timestep>
  <timestep time="101.00"><vehicle id="a" x="0" y="0"/><person id="a" x="5" y="5"/></timestep>
  <timestep time="102.00"><vehicle id="a" x="10" y="0"/><person id="a" x="5" y="6"/></timestep>
  <timestep time="00:01:43"><person id="a" x="5" y="7"/></timestep>
</fcd-export>"""
NS2 = """$node_(1) set X_ 7
$node_(1) set Y_ 7
$node_(0) set X_ 0.0
$node_(0) set Y_ 0.0
$node_(0) set Z_ 0.0
$god_ set-dist 0 1 1
$ns_ at 2.0 "$node_(0) setdest 100 0 10"
# $ns_ at 3.0 "$node_(0) setdest 9 9 9"
$ns_ at 7.0 "$node_(0) setdest 50 30 5"
"""
BONNMOTION = "0 0 0 2 0 0 7 50 0 13 50 30\n10 7 7"
GPX = """<gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><time>2001-01-01T00:00:00Z</time></metadata>
<wpt lat="1" lon="1"/><rte><rtept lat="2" lon="2"/></rte>
<trk><trkseg><trkpt lat="60" lon="10"><time>2024-03-05T10:00:00Z</time></trkpt></trkseg>
<trkseg><trkpt lat="60.01" lon="10"><time>2024-03-05T11:01:40+01:00</time></trkpt></trkseg></trk>
<trk><trkseg><trkpt lat="60" lon="10"><time>2024-04-01T10:00:00Z</time></trkpt>
<trkpt lat="60" lon="10.02"><time>2024-04-01T10:00:50Z</time></trkpt></trkseg></trk></gpx>"""
UNTIMED_GPX = (
    '<gpx><trk><trkseg>\n<trkpt lat="60" lon="10"/><trkpt lat="60.01" lon="10"/></trkseg></trk></gpx>'
)


@pytest.fixture
def play(scenario_with, write):
    def play(text, name="trace", group=None, **mobility):
        write(name, text)
        scenario = scenario_with(ues=[{"mobility": {"trace": name} | mobility} | (group or {})])
        return Motion(scenario, load_traces(scenario))

    return play


@pytest.mark.parametrize("name", ["fcd.xml", "fcd.xml.gz"])
def test_sumo_vehicles_come_and_go_from_the_first_position_on(name, play):
    motion = play(SUMO, name)
    assert motion.positions(0.5).tolist() == [[-5, 0], [5, 5]]
    assert motion.velocities(1.5).tolist() == [[10, 0], [0, 1]]
    assert motion.present_over([0, 1, 2.5, 999]).tolist() == [[1, 0], [1, 1], [0, 1], [0, 1]]
    assert motion.present(2.5).tolist() == [False, True]
    assert motion.positions(999).tolist() == [[10, 0], [5, 7]]


def test_choosing_tracks_and_times(play):
    assert play(SUMO, skip_s=1.5).positions(0).tolist() == [[5, 0], [5, 5.5]]
    assert play(SUMO, first_track=1).positions(2).tolist() == [[5, 6]]
    assert play(SUMO, align_starts=True).positions(1).tolist() == [[0, 0], [5, 6]]
    assert play(SUMO, parked=True).present_over([0, 99]).all()
    assert play(SUMO, group={"count": 1}).positions(0).tolist() == [[-10, 0]]


def test_sumo_in_degrees_is_projected(play):
    step = '<timestep time="{}"><vehicle id="a" x="10" y="{}" speed="11.1"/></timestep>'
    motion = play(f"<fcd-export>{step.format(0, 60)}{step.format(100, 60.01)}</fcd-export>")
    assert motion.velocities(1)[0] == pytest.approx([0, 11.141], abs=0.01)


@pytest.mark.parametrize(("text", "name"), [(NS2, "a.tcl"), (BONNMOTION, "a.movements.gz")])
def test_ns2_and_bonnmotion_give_the_same_way(text, name, play):
    motion = play(text, name)
    ways = motion.positions_over([1, 4, 7, 10, 99])
    assert ways[:, 0].tolist() == [[0, 0], [20, 0], [50, 0], [50, 15], [50, 30]]
    assert (ways[:, 1] == 7).all() and motion.present_over([0, 99]).all()


def test_ns2_may_set_a_position_outright(play):
    motion = play(NS2 + '$ns_ at 5 "$node_(1) set X_ 20"\n$ns_ at 5 "$node_(1) set Y_ 30"')
    assert motion.positions_over([4.9, 5.1])[:, 1].tolist() == [[7, 7], [20, 30]]


def test_an_ns2_node_that_is_not_parked_appears_with_its_first_order(play):
    late = NS2 + '$ns_ at 9 "$node_(1) setdest 7 27 5"'
    assert play(late, parked=False).present_over([1, 3, 10]).tolist() == [[0, 0], [1, 0], [1, 1]]
    assert play(late, parked=False, align_starts=True).positions(1).tolist() == [[10, 0], [7, 12]]


def test_ns2_nodes_may_have_names(play):
    assert play(NS2.replace("(0)", "(bus.7)")).positions(4).tolist() == [[7, 7], [20, 0]]


def gpx(*tracks):
    """Points that lie 111.4 m apart, each with its second or None."""
    point = '<trkpt lat="{}" lon="10">{}</trkpt>'
    times = [
        ["" if s is None else f"<time>2024-03-05T10:00:{s:02}Z</time>" for s in track] for track in tracks
    ]
    points = ["".join(point.format(60 + n / 1000, time) for n, time in enumerate(track)) for track in times]
    return "<gpx><trk>" + "</trk><trk>".join(points) + "</trk></gpx>"


def test_gpx_points_that_lack_a_time_get_one_from_their_neighbours(play):
    ways_m = play(gpx([None, 10, None, 20, 40])).positions_over([0, 10, 15, 20, 40])[:, 0, 1]
    assert ways_m == pytest.approx(111.4 * np.arange(5), abs=0.2)


def test_a_speed_drives_only_the_tracks_without_times(play):
    ways_m = play(gpx([0, 10], [None, None]), speed_mps=2).positions(5)[:, 1]
    assert ways_m == pytest.approx([55.7, 10], abs=0.1)


def test_bonnmotion_with_heights(play):
    assert play("#3D\n0 0 0 5 10 100 0 5").positions(5).tolist() == [[50, 0]]


def test_gpx_outings_each_start_with_the_run(play):
    assert play(GPX).positions(50) == pytest.approx(np.array([[0, 557.1], [1116, 0]]), abs=0.5)


def test_a_trace_without_times_needs_a_speed(play, problems):
    (problem,) = problems(play, UNTIMED_GPX)
    assert "trace:2: the points have no times" in problem and "speed_mps" in problem
    passengers = play(UNTIMED_GPX, speed_mps=10, group={"count": 2})
    assert passengers.positions(20) == pytest.approx(np.array([[0, 200]] * 2), abs=0.01)
    assert play("x,y\n0,0\n0,0\n30,40\n", speed_mps=5).positions(5).tolist() == [[15, 20]]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"group": {"count": 3}}, "holds 2 tracks"),
        ({"first_track": 2}, "holds 2 tracks"),
        ({"speed_mps": 3}, "remove speed_mps"),
        ({"skip_s": 10}, "lower skip_s"),
    ],
)
def test_settings_that_do_not_fit_the_trace(keys, expected, play, problems):
    assert expected in problems(play, SUMO, **keys)[0]


@pytest.mark.parametrize(
    ("content", "where", "cause"),
    [
        (SUMO[:-40], ":7", "cut short"),
        (SUMO.replace(' y="6"', ""), ":6", "no 'y'"),
        (SUMO.replace('x="0"', 'x="0,5"'), ":5", "0,5"),
        (SUMO.replace('x="0"', 'x="nan"'), ":5", "impossible"),
        (SUMO.replace(' time="101.00"', ""), ":5", "no 'time'"),
        ("<fcd-export/>", "", "no positions"),
        ("<routes/>", ":1", "unknown format"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><gpx/>', ":1", "entities"),
        ("<gpx>" + "<a>" * 200, ":1", "nested"),
        (GPX.replace('lat="60.01" lon="10"', 'lat="110" lon="60"'), ":4", "swapped"),
        (GPX.replace("2024-04-01T10:00:50Z", "noon"), ":6", "not a time"),
        (NS2.replace("50 30 5", "50 30"), ":9", "not an ns-2 movement"),
        (NS2.replace("$node_(1) set Y_ 7", ""), ":1", "no start"),
        ("0 0 0 5 1 1\n0 0 0 5 1", ":2", "t x y"),
        ("0 5\n1 6\n", ":1", "link rates"),
        ("Dear reader,\nhello.", ":1", "unknown format"),
        (b"PK\x03\x04\x14\x00\x06\x00", ":1", "save it as CSV"),
        (b"\x89PNG\r\n\x1a\n\0\0", ":1", "not text"),
        (gzip.compress(SUMO.encode(), mtime=0)[:-30], "", "damaged gzip"),
        ("\n", ":1", "empty"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_a_bad_trace_names_its_file_line_and_cause(content, where, cause, write, problems):
    path = write("trace", content)
    (problem,) = problems(read_tracks, path)
    assert problem.startswith(f"{path}{where}: ") and cause in problem


def test_too_many_points_are_refused(write, problems, monkeypatch):
    monkeypatch.setattr(collect, "MAX_POINTS", 3)
    assert "shorter or coarser" in problems(read_tracks, write("fcd.xml", SUMO))[0]


def test_an_edited_file_is_read_again(write):
    assert len(read_tracks(write("a.movements", "0 0 0")).tracks) == 1
    assert len(read_tracks(write("a.movements", BONNMOTION)).tracks) == 2


def test_sumo_is_streamed(write):
    vehicles = "".join(
        f'<vehicle id="{n}" x="{math.pi * n}" y="999" lane="{"x" * 900}"/>' for n in range(100)
    )
    steps = "".join(f'<timestep time="{time}">{vehicles}</timestep>' for time in range(250))
    path = write("fcd.xml", f"<fcd-export>{steps}</fcd-export>")
    tracemalloc.start()
    try:
        assert len(read_tracks(path).tracks) == 100
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()
