"""The field's standard sets, and tables whose columns have to be named."""

import json
import re
import shlex

import pytest
from typer.testing import CliRunner

from splitbed.cli.scenario import commands
from splitbed.scenario.load import dump_scenario, load_scenario
from splitbed.scenario.traces import load_traces
from splitbed.world.mobility import Motion

# At 60 degrees north, 0.001 degrees of latitude are 111.4 m, and of longitude half as much.
NORTH = {"tracks": 1, "points": 2, "duration_s": 10, "mean_speed_mps": 11.14}
CABS = "60.001 10.0 1 1213084697\n60.000 10.0 0 1213084687\n"
T_DRIVE = "7,2008-02-02 15:36:08,116.5,60.0\n" * 2 + "7,2008-02-02 15:36:18,116.5,60.001\n"
ROME = "3;2014-02-01 00:00:00.5+01;POINT(41.9 12.5)\n3;2014-02-01 00:00:10.5+01;POINT(41.901 12.5)\n"
GEOLIFE = (
    "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n0,2,255,My Track,0,0,2,8421376\r\n"
    "0\r\n60,10,0,492,39744.99994,2008-10-23,23:59:55\r\n60.001,10,0,492,39745.00006,2008-10-24,00:00:05\r\n"
)
NGSIM_TEXT = "".join(
    f"  2  {frame}  437  11188469{frame}00  16.5  {feet}  6451137.6  1873344.9" + "  2" * 10 + "\n"
    for frame, feet in ((813, 35.0), (815, 43.0))
)
NGSIM_CSV = (
    "Vehicle_ID,Frame_ID,Total_Frames,Global_Time,Local_X,Local_Y,Lane_ID\n"
    "2,13,437,1.11885E+12,16.5,35,1\n2,15,437,1.11885E+12,16.5,43,1\n"
)
HIGHD = "frame,id,x,y,width,precedingId\n1,4,10,9,4,0\n26,4,40,9,4,0\n101,5,400,22,4,0\n126,5,380,22,4,0\n"
ONE = "0 8 0 90 0 90 0 0\n0 1 0 0\n0 2 50 0\n8 1 0 16\n8 2 50 32\n"
NETTRACK = (
    "Timestamp\tLongitude\tLatitude\tCellID\tDL_bitrate\tUL_bitrate\tSNR\n"
    "2019.11.25_23.59.55\t10\t60\t3\t8000\t500\t-\n2019.11.26_00.00.05\t10\t60.001\t3\t4000\t100\t-\n"
)
HSDPA = "1289406399 9000 60.0 10.0 125000 500\n1289406409 19000 60.001 10.0 1187500 10000\n"
SUMO_CSV = (
    "timestep_time;vehicle_id;vehicle_x;vehicle_y;person_id;person_x;person_y\n"
    "0.00;;;;;;\n1.00;7;0.00;0.00;;;\n1.00;;;;7;300.00;0.00\n3.00;7;24.00;0.00;;;\n3.00;;;;7;304.00;0.00\n"
)
SUMO_GEO_CSV = (
    "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_speed\n0.00;a;10;60;11\n10.00;a;10;60.001;11\n"
)
SUMO_GEO = "<fcd-export>{}</fcd-export>".format(
    "".join(f'<timestep time="{t}"><vehicle id="a" x="10" y="{60 + t / 1e4}"/></timestep>' for t in (0, 10))
)
SEEN_AT = "who,seen at,lat,lon\nme,2024-03-05 08:00:00,60,10\nme,2024-03-05 08:00:10,60.001,10\n"
USERS = "lat,lon\n60,10\n60.001,10\n60,10.002\n60,10\n"


def sabre(*periods):
    return json.dumps([{"duration_ms": ms, "bandwidth_kbps": kbps, "latency_ms": 9} for ms, kbps in periods])


def iperf(*sums):
    keys = ("seconds", "bits_per_second", "omitted")
    return json.dumps({"start": {}, "intervals": [{"sum": dict(zip(keys, s, strict=True))} for s in sums]})


@pytest.fixture
def inspect(write):
    def inspect(text, options=""):
        arguments = ["inspect", str(write("trace", text)), "--json", *shlex.split(options)]
        return json.loads(CliRunner().invoke(commands, arguments, catch_exceptions=False).stdout)

    return inspect


def assert_figures(figures, expected):
    assert {name: figures[name] for name in expected} == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GEOLIFE, NORTH),
        (NGSIM_CSV, {"duration_s": 0.2, "mean_speed_mps": 40 * 0.3048}),
        (NETTRACK, NORTH | {"mean_mbps": 6, "link_duration_s": 20}),
        (SUMO_CSV, {"tracks": 2, "points": 4, "duration_s": 2, "mean_speed_mps": 7}),
        ("time;id;x;y\n0;;;\n1;a;0;0\n2;;;\n3;a;8;0\n", {"points": 2, "mean_speed_mps": 4}),
        (SUMO_GEO_CSV, NORTH),
        (
            "id,run_id,t,x,y\n1,a,0,0,0\n2,b,1,900,0\n3,a,2,6,0\n4,b,3,906,0\n",
            {"tracks": 2, "mean_speed_mps": 3},
        ),
        ("t,x,y\n0,0,0\n1,8,0\n1,12,0\n2,16,0\n", {"points": 3, "mean_speed_mps": 8}),
        ("t,lat,lon,rate_kbps\n0,60,10,500\n10,60.001,10,1500\n", NORTH | {"mean_mbps": 1}),
        ("time,bytes\n0.5,62500\n1.5,250000\n1.5,125000\n2.5,125000\n", {"mean_mbps": 1.5, "duration_s": 3}),
        ("time,bytes/s\n0,125000\n0.1,125000\n", {"mean_mbps": 1}),
        (sabre((500, 0), (1500, 4000)), {"mean_mbps": 3, "duration_s": 2, "outage_s": 0.5}),
        (iperf((1, 9e9, True), (1, 8e6, False), (3, 4e6, False)), {"mean_mbps": 5, "duration_s": 4}),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_file_that_declares_itself_needs_no_option(text, expected, inspect):
    assert_figures(inspect(text), expected)


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        (CABS, "--format cabspotting", NORTH),
        (T_DRIVE, "--format t-drive", NORTH),
        (ROME, "--format rome", {"duration_s": 10, "mean_speed_mps": 11.107}),
        ("DriverID;Timestamp;Position\n" + ROME, "--format rome", {"points": 2}),
        (NGSIM_TEXT, "--format ngsim", {"duration_s": 0.2, "mean_speed_mps": 40 * 0.3048}),
        (HIGHD, "--format highd", {"tracks": 2, "duration_s": 5, "mean_speed_mps": 25}),
        (ONE, "--format one", {"tracks": 2, "points": 4, "mean_speed_mps": 3}),
        (HSDPA, "--format hsdpa", {"mean_mbps": 1, "duration_s": 10.5, "mean_speed_mps": 11.14}),
        (SUMO_GEO, "--format sumo-geo", NORTH),
        (SEEN_AT, "--columns 'time=seen at'", NORTH),
        ("step,x,y\n0,0,0\n50,30,40\n", "--columns time=step/25", {"duration_s": 2}),
        ("t,x,y\n0,10,60\n10,10,60.001\n", "--columns longitude=x,latitude=y", NORTH),
        ("t,x,y\n0,10,60\n9000,10,62\n", "--columns longitude=x,latitude=y", {"mean_speed_mps": 24.76}),
        ("t,user,device,x,y\n0,a,1,0,0\n0,b,1,9,0\n", "--columns id=user", {"tracks": 2}),
        ("id,t,x,y\n1,0,0,0\n2,1,9,0\n3,2,18,0\n", "--columns id=_", {"tracks": 1, "points": 3}),
        ("time,bytes\n1,0\n2,0\n3,125000\n4,375000\n", "--columns bytes=bytes", {"mean_mbps": 1}),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_an_ambiguous_file_names_the_option_that_reads_it(text, option, expected, inspect, problems):
    # A speed must not make a file with times of its own pass for one without.
    (problem,) = problems(inspect, text, "--speed 3")
    assert re.search(r"--(format|columns) ('.*?'|\S+)", problem)[0] == option
    assert_figures(inspect(text, option), expected)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (CABS, "--columns lat,lon,_,time", NORTH),
        (CABS.replace(" ", ";").replace(".", ","), "--format Cabspotting", NORTH),
        ("a,b,c,d\n0,0,0,9\n500,1,2,9\n", "--columns time_ms,x*3,y*2,...", {"mean_speed_mps": 10}),
        (CABS.replace(" ", "\t").replace("1213084", "1 213 084 "), "--format cabspotting", NORTH),
        (ROME.replace("3;", "cab;"), "--format rome", {"points": 2}),
        ("0\t1\t60,5\t10\t125.000\t1.000\n", "--format hsdpa", {"mean_mbps": 1, "duration_s": 1}),
        (NETTRACK + "2019.11.26_00.00.00\t10\t60\t3\t0\t0\t-\n", "", {"mean_mbps": 4, "points": 3}),
        (HIGHD, "--columns time=frame/25,id=id", {"duration_s": 5}),
        (HIGHD, "--format highd --columns time=frame/50", {"duration_s": 2.5}),
        (NETTRACK, "--columns rate=UL_bitrate", {"mean_mbps": 0.3, "duration_s": 20}),
        (SEEN_AT, "--columns time=_ --speed 1", {"duration_s": 111.4}),
        ("t,geom\n0,POINT (10 60)\n10,POINT (10 60.001)\n", "--columns lon=geom,lat=geom", NORTH),
        ("t,x,y\n0,10,60\n1,10,60.5\n", "--columns x_m=x,y_m=y", {"mean_speed_mps": 0.5}),
        (USERS, "--standing", {"tracks": 4, "mean_speed_mps": 0}),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_columns_by_position_and_by_name(text, options, expected, inspect):
    assert_figures(inspect(text, options), expected)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (CABS, "--format cabspoting", "did you mean cabspotting?"),
        (CABS, "--columns lat,lon,time", ":1: 4 values for the 3 columns"),
        (CABS, "--columns lat,lon,_,tme", "'tme' does not fit"),
        (CABS, "--columns lat,lon,time=when", "does not fit"),
        (CABS, "--format highd", "with format highd, no two coordinates"),
        (CABS * 2, "--format cabspotting", ":3: time turns back"),
        (CABS.replace("60.001", "n/a"), "--format cabspotting", ":1: latitude is 'n/a'"),
        ("lat,lon\n", "--standing", "no rows"),
        (SUMO_CSV.replace("person_y", "slope"), "", "column is missing"),
        ("t,ue,x,y,r\n0,a,0,0,1\n0,b,9,0,5\n1,a,5,0,1\n", "--columns rate=r", "names 2 devices"),
        (HIGHD, "--columns time=frames", "no column is headed 'frames'"),
        (HIGHD, "--columns time=frame/0", "does not fit"),
        (NGSIM_CSV + "2,13,80,1.11885E+12,50,900,1\n", "", ":4: track '2' is somewhere else"),
        ("t,x,y\n0,0,0\n0,0,3\n1,9,0\n1,9,3\n", "", "tells devices apart"),
        (SUMO_GEO, "--columns time,x,y", "is no table"),
        (sabre((500, -1)), "", "rate -0.001 is impossible"),
        ('{"intervals": [], "error": "no route"}', "", "every rate is 0"),
        ('{"type": "Feature"}', "", "not the JSON of `iperf3 --json` or of Sabre"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_options_that_do_not_fit_the_file(text, options, cause, inspect, problems):
    assert cause in problems(inspect, text, options)[0]


def test_a_scenario_reads_one_drive_test_as_track_and_link_also_after_a_dump(scenario_with, write):
    write("ride.log", HSDPA)
    write("test.txt", NETTRACK)
    write("sites.txt", "north 60.001 10\n")
    scenario = scenario_with(
        stations={"file": "sites.txt", "columns": ["_", "lat", "lon"]},
        nodes=[{"name": "cloud", "role": "cloud"}],
        links=[{"between": ["edge-1", "cloud"], "trace": "test.txt", "columns": {"rate": "UL_bitrate"}}],
        ues=[{"mobility": {"trace": "ride.log", "format": "HSDPA"}}, {"mobility": {"trace": "test.txt"}}],
    )
    scenario = load_scenario(write("resolved.yaml", dump_scenario(scenario)))
    traces = load_traces(scenario)
    assert traces.rates[0].mean_mbps == pytest.approx(0.3)
    assert Motion(scenario, traces).positions(5)[:, 1] == pytest.approx([-55.7, -55.7], abs=0.1)


def test_each_row_may_be_a_standing_ue(scenario_with, write, problems):
    write("users.csv", USERS)
    (problem,) = problems(load_traces, scenario_with(ues=[{"mobility": {"trace": "users.csv"}}]))
    assert "standing: true" in problem
    scenario = scenario_with(ues=[{"mobility": {"trace": "users.csv", "standing": True}}])
    motion = Motion(scenario, load_traces(scenario))
    assert motion.positions(50).round().tolist() == [[0, 0], [0, 111], [112, 0], [0, 0]]
    assert motion.present_over([0, 50]).all()
