"""CSV as spreadsheets and loggers save it."""

import pytest

from splitbed.scenario.traces.read import read_tracks

CLEAN = "time,id,x,y\n0,a,1200.5,-20\n0,b,5,5\n1.5,a,1230,-20\n3,b,8,5.5\n"
EXPECTED = {"a": ([0, 1.5], [[1200.5, -20], [1230, -20]]), "b": ([0, 3], [[5, 5], [8, 5.5]])}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def content(path):
    return {t.name: (t.times_s.tolist(), t.points.tolist()) for t in read_tracks(path).tracks}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Straße\n" + CLEAN).encode("cp1252"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace("1200,5", "1.200,5").replace("1230", "1 230").replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("1200.5", '"1,200.5"').replace("1230", '"1,230"'),
        '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
        "Plot of x and y over time,,,\n,,,\n" + CLEAN.replace("\n", ",,\n,,,\n") + "Total,,2443.5,-29.5\n",
        "# " + CLEAN + "# the end\n",
        CLEAN.replace("time,id,x,y", "Time (s),Vehicle ID,X [m],pos_y_m"),
        CLEAN.replace("time,id,x,y", "timestep_time,vehicle_id,vehicle_x,vehicle_y"),
        CLEAN.replace("time", "time_ms").replace("1.5,a", "1500,a").replace("3,b", "3000,b"),
        CLEAN.replace("1.5,a", "time,id,x,y\n0,b,5,5\n1.5,a"),
        "y,note,x,cell_id,ue,t\n5.5,,8,1,b,3\n-20,,1230,2,a,1.5\n5,hi,5,3,b,0\n-20,,1200.5,4,a,0",
    ],
)
def test_reads_the_same_as_clean_csv(text, write):
    assert content(write("trace.csv", text)) == EXPECTED


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2024-03-05T23:59:50Z", "2024-03-06T01:00:10+01:00"),
        ("2024-03-05 23:59:50.5", "2024/03/06 00:00:10.5"),
        ("29/02/2024 23:59:50", "01/03/2024 00:00:10"),
        ("2/29/24 11:59:50 PM", "3/1/24 12:00:10 AM"),
        ("05.03.2024 23:59:50", "06.03.2024 00:00:10"),
        ("05/03/2024 10:00:00", "05/03/2024 10:00:20"),
        ("5 Mar 2024 23:59:50", "6 Mar 2024 0:00:10"),
        ("9:59:50", "10:00:10"),
        ("1709683190", "1709683210"),
        ("1709683190000", "1709683210000"),
    ],
)
def test_spellings_of_times_twenty_seconds_apart(first, second, write):
    found = read_tracks(write("trace.csv", f"timestamp,lat,lon\n{first},60,10\n{second},60.001,10\n"))
    assert found.geographic and found.end_s - found.start_s == pytest.approx(20)


def test_date_and_time_in_two_columns(write):
    found = read_tracks(write("t.csv", "Date,Time,x,y\n2024-03-05,23:59:50,0,0\n2024-03-06,00:00:10,9,0\n"))
    assert found.end_s - found.start_s == 20


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("time,lat,lon\n0,144.97,-37.81\n", 2, "swapped"),
        ("time,lat,lon\n0,60,10\n1,600,1000\n", 3, "impossible"),
        ("time,lat,lon\n0,60,10\n1,0,0\n", 3, "missing fix"),
        ("time,x,y\n0,144.97,-37.81\n9,144.98,-37.81\n", 1, "look like degrees"),
        ("time,x,y\n45356.5000,0,0\n45356.5001,90,0\n", 2, "times in seconds"),
        (CLEAN + "4,a,n/a,1\n", 6, "'n/a', not a number"),
        (CLEAN + "4,a,nan,1\n", 6, "not a number"),
        (CLEAN + "#N/A,a,1,1\n", 6, "not a number"),
        (CLEAN + "4,a,1\n", 6, "y is empty"),
        (CLEAN + "4,,1,1\n", 6, "id is empty"),
        (CLEAN + "4,a,1,5,2,5\n", 6, "more values than the 4 columns"),
        (CLEAN + "3,b,80,5\n", 6, "same time on line 5"),
        (EUROPEAN + "4;a;1.5;2\n", 6, "one decimal mark"),
        ("t;x;y\n0;1,200;5\n", 2, "decimals or thousands"),
        ("t,x,y\n05/03/2024 23:59:50,0,0\n06/03/2024 00:00:10,9,0\n", 3, "day/month or month/day"),
        ("t,x,y\n23:59:50,0,0\n00:00:10,9,0\n", 3, "add its date"),
        ("t,who,x,y\n0,a,0,0\n2,a,9,0\n1,b,50,0\n", 4, "--columns id=NAME"),
        ("id,t,x,y\n1,0,0,0\n2,1,9,0\n3,2,18,0\n", 1, "numbers the rows"),
        ("t,user,device,x,y\n0,a,b,0,0\n", 1, "could each be the id"),
        ("0,1,10,20\n1,1,15,20\n", 1, "no header"),
        ("0 10 20\n1 15 20\n", 1, "add a header"),
        ("time,id,x,y\n", 1, "no rows"),
    ],
)
def test_a_bad_or_ambiguous_table_names_its_line_and_cause(text, line, cause, write, problems):
    path = write("trace.csv", text)
    (problem,) = problems(read_tracks, path)
    assert problem.startswith(f"{path}:{line}: ") and cause in problem
