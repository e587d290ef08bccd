"""Assembles report.html."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from plotly.offline import get_plotlyjs

from splitbed.results.loading import Run
from splitbed.results.report import decisions, latency, mobility
from splitbed.results.report.chart import Chart
from splitbed.results.report.render import render
from splitbed.results.summary import Summary

MAX_TABLE_ROWS = 100


def _in_turn(draw: Callable[[Run], Chart], run: Run) -> Chart:
    """A backlog arrives all at once, so its wait at the UE would be all that these charts showed."""
    if run.scenario.workload.arrivals != "backlog":
        return draw(run)
    tasks = run.tasks.assign(
        submitted_s=run.tasks.submitted_s + run.tasks.ue_queue_ms / 1000,
        latency_ms=run.tasks.latency_ms - run.tasks.ue_queue_ms,
        ue_queue_ms=0.0,
    )
    chart = draw(replace(run, tasks=tasks))
    return replace(chart, caption=f"{chart.caption} Here a task arrives when it leaves its UE's backlog.")


def _sections(run: Run) -> dict[str, list[Chart]]:
    sections = {}
    if len(run.completed):
        sections["Latency"] = [
            _in_turn(latency.over_time, run),
            latency.distribution(run),
            _in_turn(latency.stages, run),
        ]
        sections["Decisions and energy"] = [
            _in_turn(decisions.cuts_over_time, run),
            decisions.placements(run),
            decisions.energy_by_cut(run),
            decisions.energy_by_ue(run),
        ]
    moving = [mobility.cell_map(run)]
    if len(run.migrations):
        moving += [mobility.timeline(run), mobility.phases(run)]
        if around := mobility.latency_around_moves(run):
            moving.append(around)
    return sections | {"Mobility": moving}


def write_report(run: Run, summary: Summary) -> Path:
    events = run.events[run.events.kind != "cluster"].sort_values("time_s", kind="stable")
    return render(
        "run.html",
        run.path / "report.html",
        run=run,
        summary=summary,
        sections=_sections(run),
        migrations=run.migrations.head(MAX_TABLE_ROWS).to_dict("records"),
        events=events.head(MAX_TABLE_ROWS).to_dict("records"),
        event_count=len(events),
        scenario_text=(run.path / "scenario.yaml").read_text(encoding="utf-8"),
        plotly_js=get_plotlyjs(),
    )
