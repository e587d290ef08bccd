// A dot for each recent task, the running median, the deadline, and what happened meanwhile.

import { byId, clock, count, element, fill } from "./dom.js";
import { WINDOW_S, percentile, sortedLatenciesMs } from "./history.js";
import { COLOURS, Pen, roundUp, seriesColour } from "./pen.js";

const MARGIN = { left: 66, right: 14, top: 14, bottom: 18 };
const TICK_S = 10;
const SHORTEST_SPAN_S = 20;
const MEDIAN_OVER_S = 4;
const MARKED = { swap: COLOURS.swap, fault: COLOURS.bad };

export function drawLatency(history, { workloads, cuts }) {
  const several = workloads.length > 1;
  // Cuts of different models do not compare, so colours then tell the workloads apart.
  const series = several ? workloads.map(({ name }) => name) : cuts;
  const seriesOf = ([, , cut, workload]) => (several ? workload : cut);
  const pen = new Pen(byId("latency"));
  const startS = Math.max(0, history.timeS - WINDOW_S);
  const spanS = Math.max(SHORTEST_SPAN_S, history.timeS - startS);
  const slowestMs = Math.max(10, sortedLatenciesMs(history.tasks).at(-1) ?? workloads[0].deadlineMs);
  const stepMs = roundUp(slowestMs / 5);
  const topMs = stepMs * Math.ceil(slowestMs / stepMs);
  const [left, right, top, bottom] = [MARGIN.left, pen.width - MARGIN.right, MARGIN.top, pen.height - MARGIN.bottom];
  const x = (timeS) => left + ((timeS - startS) / spanS) * (right - left);
  const y = (ms) => bottom - (ms / topMs) * (bottom - top);

  for (let ms = 0; ms <= topMs; ms += stepMs) {
    pen.line([left, y(ms)], [right, y(ms)], { stroke: COLOURS.line });
    pen.text([left - 7, y(ms)], `${count(ms)} ms`, { align: "right" });
  }
  for (let timeS = Math.ceil(startS / TICK_S) * TICK_S; timeS < startS + spanS; timeS += TICK_S) {
    pen.text([x(timeS), bottom + 11], clock(timeS), {});
  }
  for (const { name, deadlineMs } of workloads.filter(({ deadlineMs }) => deadlineMs <= topMs)) {
    const colour = several ? seriesColour(series.indexOf(name)) : COLOURS.bad;
    pen.line([left, y(deadlineMs)], [right, y(deadlineMs)], { stroke: colour, dash: [4, 5], alpha: 0.7 });
    pen.text([right, y(deadlineMs) + 9], "deadline", { fill: colour, align: "right" });
  }
  for (const [timeS, colour] of marks(history).filter(([timeS]) => timeS >= startS)) {
    pen.line([x(timeS), top - 6], [x(timeS), bottom], { stroke: colour, alpha: 0.5 });
    pen.circle([x(timeS), top - 8], 3, { fill: colour });
  }
  for (const task of history.tasks) {
    pen.circle([x(task[0]), y(task[1])], 2.2, { fill: seriesColour(series.indexOf(seriesOf(task))), alpha: 0.75 });
  }
  for (const { name } of workloads) {
    const medians = runningMedians(history.tasksOf(name), history.timeS);
    const stroke = several ? seriesColour(series.indexOf(name)) : COLOURS.ink;
    pen.lines(medians.map((stretch) => stretch.map(([timeS, ms]) => [x(timeS), y(ms)])), { stroke, width: 1.5 });
  }
  byId("latency-title").textContent = several ? "Latency by workload" : "Latency by first cut";
  showLegend(series, new Set(history.tasks.map(seriesOf)));
}

function marks(history) {
  return [
    ...history.migrations.map((migration) => [migration.started_s, COLOURS.warn]),
    ...history.events.filter(({ kind }) => kind in MARKED).map(({ time_s, kind }) => [time_s, MARKED[kind]]),
  ];
}

/** Stretches of [time, median]. The line breaks where no task completed. */
function runningMedians(tasks, nowS) {
  const bySecond = Map.groupBy(tasks, ([timeS]) => Math.ceil(timeS));
  const stretches = [];
  for (const second of bySecond.keys()) {
    const seconds = Array.from({ length: MEDIAN_OVER_S }, (_, back) => bySecond.get(second - back) ?? []);
    if (seconds.slice(1).every((earlier) => !earlier.length)) stretches.push([]);
    stretches.at(-1).push([Math.min(second, nowS), percentile(sortedLatenciesMs(seconds.flat()), 0.5)]);
  }
  return stretches;
}

function showLegend(series, used) {
  fill(byId("cuts"), series.filter((name) => used.has(name)), (name) => {
    const key = element("i", { className: "key" });
    key.style.background = seriesColour(series.indexOf(name));
    return element("li", {}, key, name);
  });
}
