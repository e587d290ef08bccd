// The parts of the page that only show: header, tiles, migrations and events.

import { byId, clock, count, element, fill, milliseconds, plural, withoutFolders } from "./dom.js";
import { percentile, sortedLatenciesMs } from "./history.js";

const SHOWN_EVENTS = 100;

function chip(id, text, tone) {
  Object.assign(byId(id), { textContent: text, className: `chip ${tone}` });
}

export function showHeader(status, { scenario, model, workloads }) {
  document.title = `${status.name} · splitbed`;
  Object.assign(byId("name"), { textContent: status.name, title: status.name });
  const ues = scenario.ues.reduce((sum, group) => sum + group.count, 0);
  const computed = workloads.length > 1 ? plural(workloads.length, "workload") : withoutFolders(model);
  const about = [computed, plural(ues, "UE"), plural(scenario.nodes.length, "node")];
  if (scenario.time_scale !== 1) about.push(`time scale ${scenario.time_scale}`);
  byId("about").textContent = [...about, `${status.runtime} runtime`].join(" · ");

  const end = status.duration_s === null ? "" : ` of ${clock(status.duration_s)}`;
  chip("phase", `${status.phase} ${clock(status.time_s)}${end}`, status.phase === "running" ? "good" : "warn");
  const valid = !status.invalid_because.length;
  chip("validity", valid ? "valid" : "not valid", valid ? "good" : "bad");
  const inState = (wanted) => status.units.filter(({ state }) => state === wanted).map(({ name }) => name);
  const silent = inState("silent");
  chip("units", `${inState("ready").length} of ${status.units.length} units ready`, silent.length ? "bad" : "soft");
  const warnings = [...status.invalid_because, ...(silent.length ? [`Silent: ${silent.join(", ")}.`] : [])];
  fill(byId("warnings"), warnings, (warning) => element("li", {}, warning));
}

export function showTiles(status, history, workloads) {
  const latency = ({ name, deadlineMs }, part) => {
    const ms = percentile(sortedLatenciesMs(history.tasksOf(name)), part);
    return ms === undefined ? ["–", ""] : [milliseconds(ms), "ms", ms > deadlineMs ? "warn" : ""];
  };
  const failedMoves = status.migrations_failed ? `${count(status.migrations_failed)} failed` : "";
  const latencies =
    workloads.length > 1
      ? workloads.map((workload) => [`${workload.name}, median`, ...latency(workload, 0.5)])
      : [["Median, 1 min", ...latency(workloads[0], 0.5)], ["p95, 1 min", ...latency(workloads[0], 0.95)]];
  const tiles = [
    ...latencies,
    ["Throughput", history.tasksPerS?.toFixed(1) ?? "–", "tasks/s"],
    ["Completed", count(status.completed), `${count(status.submitted - status.completed - status.failed)} open`],
    ["Failed", count(status.failed), "", status.failed ? "bad" : ""],
    ["Migrations", count(status.migrations_completed), failedMoves],
  ];
  fill(byId("tiles"), tiles, ([name, value, unit, tone = ""]) => {
    const figure = element("dd", { className: tone }, value, element("small", {}, unit));
    return element("div", {}, element("dt", {}, name), figure);
  });
}

export function showMigrations(status, history) {
  byId("moving").textContent = status.moving.length ? `${status.moving.length} under way` : "";
  fill(byId("migrations"), history.migrations, (migration) => {
    const { started_s, source, target, ues, cause, strategy, reason, interruption_ms } = migration;
    const pause = interruption_ms === null ? "–" : `${milliseconds(interruption_ms)} ms`;
    const failed = migration.status === "failed";
    return element(
      "tr",
      { title: `UE ${ues}: ${(migration.sent_bytes / 1e6).toFixed(2)} MB sent, ${strategy}` },
      element("td", {}, clock(started_s)),
      element("td", {}, `${source} → ${target}`),
      element("td", {}, ues.split(" ").length),
      element("td", {}, cause),
      element("td", { className: failed ? "bad" : "warn" }, failed ? `failed: ${reason}` : pause),
    );
  });
}

export function showEvents(history) {
  fill(byId("events"), history.events.slice(0, SHOWN_EVENTS), ({ time_s, kind, subject, detail }) => {
    const title = element("b", { className: kind }, `${kind} ${subject}`);
    const when = element("span", { className: "soft" }, clock(time_s));
    return element("li", {}, when, element("span", {}, title, detail));
  });
}
