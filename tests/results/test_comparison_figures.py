"""Figures can go into a paper as they are."""

import math
import re
import zlib
from itertools import combinations

import matplotlib
import pytest
from matplotlib.text import Text
from results.outcomes import AGENTS, comparison_of, crowded, pdf_width_in

from splitbed.experiments.reproduce.table import Sample, write_results
from splitbed.results.comparison.charts import look_of
from splitbed.results.comparison.export import export
from splitbed.results.comparison.figures import Plotter
from splitbed.results.comparison.scales import scale_for, swept_scale
from splitbed.results.comparison.sheet import paper_settings
from splitbed.results.comparison.style import Style
from splitbed.results.statistics import Interval

RATES = [{"workload.rate_hz": rate_hz} for rate_hz in (0.5, 1, 2, 4)]
NAMED = [{"service.strategy": name, "ues.0.mobility.speed_mps": 20} for name in ("cold", "live")]
CHOSEN = ("latency_p95_ms", "missed_percent", "logged:offload.reward")


def around(mean, half_width=0.0):
    return Interval(mean, mean - half_width, mean + half_width, 3)


def assert_fit_for_print(path, width_in):
    pdf = path.read_bytes()
    assert pdf_width_in(path) == pytest.approx(width_in)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    page = zlib.decompressobj().decompress(pdf.partition(b"stream\n")[2])
    assert min(map(float, re.findall(rb"([\d.]+) Tf", page))) >= 7


def test_pdfs_have_their_width_whatever_the_users_settings(tmp_path):
    with matplotlib.rc_context({"savefig.bbox": "tight", "xtick.labelsize": 4, "pdf.fonttype": 3}):
        export(crowded(agents=AGENTS[:2]), tmp_path, Style(metrics=("weighted_cost",)))
    assert_fit_for_print(tmp_path / "metrics.pdf", 3.4)


def test_a_reproduction_has_such_figures_too(tmp_path):
    samples = [
        Sample(experiment, x, scheme, "cost", size * seed)
        for experiment, x in [("comparison", "resnet18"), ("ues", 3), ("ues", 5)]
        for scheme, size in [("MOCI", 1), ("$EO_", 500)]
        for seed in (1, 2)
    ]
    write_results(samples, tmp_path)
    for experiment in "comparison", "ues":
        assert_fit_for_print(tmp_path / f"{experiment}.pdf", 3.4)
        assert (tmp_path / f"{experiment}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("settings", "style"),
    [
        ([{}], Style()),
        (RATES, Style(3.4, CHOSEN)),
        (NAMED, Style(7, CHOSEN)),
        (NAMED, Style(2, CHOSEN[1:], "linear")),
    ],
)
def test_nothing_is_cut_off_or_overlaps(settings, style):
    with paper_settings():
        for plate in Plotter(crowded(settings), style).plates():
            figure = plate.figure
            figure.draw_without_rendering()
            texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
            outside = [text for text in texts if text.get_text() != "no values"]
            boxes = [(item, item.get_window_extent()) for item in [*outside, *figure.axes]]
            for item, box in boxes:
                assert figure.bbox.count_contains(box.corners()) == 4, (plate.name, item)
            for (first, box), (second, other) in combinations(boxes, 2):
                assert not box.overlaps(other), (plate.name, first, second)
            assert all(len(axes.get_xticks()) >= 2 for axes in figure.axes), plate.name
            assert figure.get_figheight() <= 9, plate.name


def test_agents_differ_without_colour():
    assert len({look_of(number)["marker"] for number in range(13)}) == 13


def test_an_agent_with_runs_in_one_setting_only_is_drawn():
    runs = [("base", 1, setting, {}) for setting in RATES] + [("mine", 1, RATES[1], {"weighted_cost": 3})]
    with paper_settings():
        _, differences = Plotter(comparison_of(runs), Style(metrics=("weighted_cost",))).plates()
    points = differences.figure.axes[0].lines[1].get_xydata().tolist()
    assert [point for point in points if not math.isnan(point[1])] == [[1, 2]]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [("auto", ["log", "symlog", "linear"]), ("linear", ["linear"] * 3), ("log", ["log", "symlog", "log"])],
)
def test_only_the_axes_that_an_agent_flattens_turn_logarithmic(choice, expected):
    style = Style(metrics=("weighted_cost", "missed_percent", "energy_mj"), scale=choice)
    with paper_settings():
        figure = next(Plotter(crowded(), style).plates()).figure
    assert [axes.get_xscale() for axes in figure.axes] == expected


@pytest.mark.parametrize(
    ("points", "log"),
    [
        ([around(10), around(100)], False),
        ([around(10), around(101)], True),
        ([around(10), around(60, 50)], True),
        ([around(0), around(50), around(math.nan)], False),
        ([around(0.1, 20), around(-50)], False),
        ([around(1), around(-50)], True),
    ],
)
def test_the_rule_is_ten_times_as_far_from_zero(points, log):
    assert scale_for("", points, "auto").log == log


def test_a_logarithmic_axis_shows_zero_and_negative_means():
    scale = scale_for("", [around(0), around(-3), around(900)], "auto")
    assert scale.low < -3 and scale.high > 900
    assert list(scale.ticks(300, lambda _: 10).values()) == ["\N{MINUS SIGN}1", "0", "1", "10", "100", "1000"]
    assert not scale_for("", [around(0), around(0)], "log").log


def test_an_interval_below_zero_is_cut_off_only_where_values_cannot_be():
    points = [around(2, 5), around(900, 10)]
    assert 0 < scale_for("", points, "auto").low < 2
    assert scale_for("", points, "auto", signed=True).low < -3


def test_a_swept_axis_is_logarithmic_if_that_spaces_it_evenly():
    assert swept_scale("", [1, 10, 100]).log
    assert not swept_scale("", range(1, 100)).log
    assert not swept_scale("", [0, 10, 1000]).log
