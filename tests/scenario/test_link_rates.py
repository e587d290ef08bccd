import math

import numpy as np
import pytest

from splitbed.control.network import Conditions
from splitbed.scenario.traces import load_traces
from splitbed.scenario.traces.read import read_rates

MB = 1_000_000
WAY = "edge", "cloud"
STEPS = "10 8\n11 0\n12 16\n"


@pytest.fixture
def rates_of(scenario_with, write):
    def rates_of(trace=None, **link):
        link |= {"trace": str(write("rates", trace))} if trace else {}
        scenario = scenario_with(links=[{"between": ["edge", "cloud"]} | link])
        return Conditions(scenario, load_traces(scenario))

    return rates_of


def test_fixed_and_unlimited_links(rates_of):
    fixed, free = rates_of(rate_mbps=8), rates_of()
    assert (fixed.hop(*WAY, 5).rate_mbps, fixed.serialised_s(*WAY, 5, MB)) == (8, 6)
    assert (free.hop(*WAY, 5).rate_mbps, free.serialised_s(*WAY, 5, MB)) == (math.inf, 5)


def test_a_trace_starts_at_its_first_row_and_loops(rates_of):
    rates = rates_of(STEPS)
    assert [rates.hop(*WAY, t).rate_mbps for t in (0, 1, 2.5, 3, 301.5)] == [8, 0.01, 16, 8, 0.01]


@pytest.mark.parametrize(
    ("start_s", "size_mb", "finish_s"),
    [(0, 1, 1), (0.5, 1, 2.25), (1.5, 1, 2.5), (1.5, 0, 1.5), (0, 3, 3), (2.5, 301.5, 303.5)],
)
def test_a_transfer_waits_out_outages_and_spans_laps(start_s, size_mb, finish_s, rates_of):
    assert rates_of(STEPS).serialised_s(*WAY, start_s, size_mb * MB) == pytest.approx(finish_s)


def test_a_transfer_takes_what_the_steps_that_it_spans_carry(rates_of):
    random = np.random.default_rng(1)
    lasts_s, rates_mbps = random.uniform(0.01, 0.7, 20), random.choice([0, 1.3, 7.7], 20)
    times_s = np.append(0, np.cumsum(lasts_s[:-1]))
    rates, lasts_s[-1] = (
        rates_of("".join(f"{t} {r}\n" for t, r in zip(times_s, rates_mbps, strict=True))),
        np.median(lasts_s[:-1]),
    )
    time_s, carried_mbit = 0.0, 0.0
    for step_s, rate in zip(np.tile(lasts_s, 100), np.tile(rates_mbps, 100), strict=True):
        if rate:
            half_way = (carried_mbit + rate * step_s / 2) * MB / 8
            assert rates.serialised_s(*WAY, 0, half_way) == pytest.approx(time_s + step_s / 2)
        carried_mbit, time_s = carried_mbit + rate * step_s, time_s + step_s


def test_mahimahi_counts_every_packet_of_a_repeated_time(write, rates_of):
    trace = read_rates(write("lte.up", "0\n50\n50\n100\n300\n"))
    assert (trace.duration_s, trace.mean_mbps) == pytest.approx((0.3, 5 * 0.012 / 0.3))
    assert trace.rates_mbps == pytest.approx([0.48, 0, 0.12])
    steady = rates_of("1\n")
    assert steady.hop(*WAY, 9).rate_mbps == 12


@pytest.mark.parametrize(
    "text",
    [
        "0\t1.5\r\n0.5 0\r\n2\t3\r\n",
        "0,1.5\n0.5, 0\n\n2,3",
        "0;1,5\n0,5;0\n2;3\n",
        'Bus ride\n"0"\t"1,5"\n"0,5"\t"0"\n"2"\t"3"\n',
        "Bus 12\n\n0 1.5\n0.5 0\n2 3\n",
        "# seconds Mbit/s\n0 1.5\n0.5 0\n2 3\n",
        "Throughput (kbit/s),cell,time_ms\n1500,a,0\n0,a,500\n3000,b,2000\n",
        "time,rate_kBps\n0,187.5\n0.5,0\n2,375\n",
    ],
)
def test_spellings_of_a_rate_table(text, write):
    trace = read_rates(write("rates", text))
    assert (trace.edges_s.tolist(), trace.rates_mbps.tolist()) == ([0, 0.5, 2, 3], [1.5, 0, 3])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 1\n1 -2\n", ":2: rate -2"),
        ("0 1\n2 1\n1 1\n", ":3: time turns back"),
        ("0 1\n1e308 1\n", ":2: over a year"),
        ("0 0\n1 0\n", "every rate is 0"),
        ("5\n3\n", ":2: '3' is not a Mahimahi time"),
        ("4.5\n6.1\n", ":1: '4.5' is not a Mahimahi time"),
        ("0\n0\n", "lasts no time"),
        ("time,rssi\n0,70\n", ":1: unknown format"),
        ("t,x,y\n0,0,0\n", "holds positions"),
    ],
)
def test_a_bad_rate_trace(text, expected, write, problems):
    assert expected in problems(read_rates, write("rates", text))[0]
