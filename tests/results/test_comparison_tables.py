"""A comparison's gains, chosen metrics and LaTeX tables."""

import re
import shutil
import subprocess

import pytest
from results.outcomes import comparison_of, crowded

from splitbed.errors import InputError
from splitbed.results.comparison.export import export
from splitbed.results.comparison.latex import to_latex
from splitbed.results.comparison.metrics import HEADLINE, METRICS, WORKLOAD_METRICS
from splitbed.results.comparison.style import style_of
from splitbed.results.comparison.text_tables import differences_table, gains_table, means_table

MINUS = "\N{MINUS SIGN}"


@pytest.fixture(scope="module")
def pair():
    runs = []
    for seed in (1, 2, 3):
        camera = {f"{metric}:camera": 40 for metric in WORKLOAD_METRICS}
        base = {"latency_mean_ms": 100 * seed, "accuracy_percent": 80, "missed_percent": 0} | camera
        mine = {"latency_mean_ms": 90 * seed, "accuracy_percent": 88, "weighted_cost": 1.5}
        own = {"latency_p95_ms:camera": 30, "logged:offload.<b>loss": -2}
        runs += [("base", seed, {}, base), ("mine", seed, {}, camera | mine | own)]
    return comparison_of(runs)


def test_better_is_a_positive_gain_whichever_way_a_metric_points(pair):
    metrics = ["latency_mean_ms", "accuracy_percent", "weighted_cost", "missed_percent", "migrations"]
    table = gains_table(pair, metrics)
    assert table.header[2::3] == ["Mean latency (% gain)", "Missed deadlines (% gain)"]
    assert [(cell.text, cell.verdict) for cell in table.rows[0][2:]] == [
        ("+10.0 ± 12.4", ""),
        ("+10.0 ± 0.0", "good"),
        (f"{MINUS}50.0 ± 0.0", "bad"),
        ("\N{EN DASH}", ""),
    ]


def test_gains_follow_the_other_columns_of_the_csv_files(pair):
    differences = pair.differences().set_index("metric")
    assert list(differences)[2:] == [
        "pairs",
        "difference",
        "low",
        "high",
        "gain_percent",
        "gain_low",
        "gain_high",
    ]
    assert differences.loc["latency_mean_ms"].tolist()[-3:] == pytest.approx([10, -2.42, 22.42], abs=0.01)
    table = pair.table()
    means = [column for metric in pair.metrics for column in (metric, f"{metric}_ci")]
    assert list(table)[: len(means) + 4] == [
        "agent",
        "runs",
        "left_out",
        *means,
        "latency_mean_ms_gain_percent",
    ]
    assert table.loc[1, "latency_mean_ms_gain_percent_ci"] == pytest.approx(12.42, abs=0.01)
    assert table.loc[1, "latency_p95_ms:camera_gain_percent"] == 25


def test_chosen_metrics_are_shown_in_their_order_and_the_csv_keeps_all(pair, tmp_path):
    (tmp_path / "latency.pdf").touch()
    style = style_of("page", ["logged:offload.<b>loss, latency_p95_ms:camera"], "auto")
    page = export(pair, tmp_path, style).read_text(encoding="utf-8")
    titles = re.findall(r"<th [^>]*>(.*?)</th>", page)
    assert titles[:4] == ["agent", "Seeds", "offload.&lt;b&gt;loss", "p95 latency, camera<br>(ms)"]
    assert f"{MINUS}2.00 ± 0.00" in page.partition("Logged by agents")[2].partition("</table>")[0]
    assert r"mine & 3 & $-$2.00$\pm$0.00 & 30.0$\pm$0.0 \\" in (tmp_path / "table.tex").read_text()
    assert r"mine & 3 & \textbf{+25.0$\pm$0.0} \\" in (tmp_path / "gains.tex").read_text()
    assert set(METRICS) < set((tmp_path / "table.csv").read_text().split(","))
    assert {path.stem for path in tmp_path.glob("*.pdf")} == {"metrics", "differences", "tradeoff"}


@pytest.mark.parametrize(
    ("width", "inches"), [("Column", 3.4), ("3.5in", 3.5), ("12.7 cm", 5), ("127mm", 5), ("216.81pt", 3)]
)
def test_widths(width, inches):
    assert style_of(width, (), "auto").width_in == pytest.approx(inches)


def test_all_problems_with_a_style_are_told_at_once():
    with pytest.raises(InputError) as error:
        style_of(3.4, "latency,logged", "ln")
    options = [problem.split()[0] for problem in error.value.problems]
    assert options == ["--metric", "--metric", "--width", "--scale"]


def test_metrics_that_do_not_fit_go_on_below(pair):
    table = means_table(pair, HEADLINE)
    assert [to_latex(table, width_in).count("\nmine & ") for width_in in (7, 3.4)] == [1, 2]
    assert to_latex(table, 3.4).count(r"$\pm$") == 2 * len(HEADLINE)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_sets_the_tables_within_their_width(tmp_path):
    comparison = crowded([{"workload.rate_hz": 0.5}, {"workload.rate_hz": 2}])
    tables = [make(comparison, list(METRICS)) for make in (means_table, differences_table, gains_table)]
    cases = [(table, width_in) for table in tables for width_in in (3.4, 5, 7)]
    boxes = [rf"\sbox0{{{to_latex(*case)}}}\typeout{{width=\the\wd0}}" for case in cases]
    source = [r"\documentclass{article}\usepackage{booktabs}\begin{document}", *boxes, r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(source))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for (_, width_in), width_pt in zip(cases, re.findall(r"width=([\d.]+)pt", log), strict=True):
        assert 0.6 * width_in < float(width_pt) / 72.27 <= width_in
