// Each status holds only the latest records, and a restarted controller has none. This keeps them.

export const WINDOW_S = 60;
const RATE_WINDOW_S = 10;
const KEPT = 200;

function merge(known, records, keyOf) {
  const fresh = records.filter((record) => !known.has(keyOf(record)));
  for (const record of fresh) known.set(keyOf(record), record);
  for (const key of [...known.keys()].slice(0, -KEPT)) known.delete(key);
  return fresh;
}

/** The nearest-rank percentile of values in rising order. */
export const percentile = (sorted, part) => sorted[Math.max(0, Math.ceil(part * sorted.length) - 1)];

export const sortedLatenciesMs = (tasks) => Float64Array.from(tasks, ([, latencyMs]) => latencyMs).sort();

export class History {
  /** Completed tasks of the last WINDOW_S, as [time in s, latency in ms, cut, workload]. A lone workload is left out. */
  tasks = [];
  timeS = 0;
  #progress = [];
  #migrations = new Map();
  // By kind, so that a flood of one cannot push out the others.
  #events = new Map();

  /** Returns the migrations that were not known before. */
  add(status) {
    this.timeS = status.time_s;
    const latestS = this.tasks.at(-1)?.[0] ?? -Infinity;
    const recent = status.recent.map((task, index) => [...task, status.recent_workloads[index]]);
    this.tasks.push(...recent.filter(([timeS]) => timeS > latestS));
    this.tasks = this.tasks.filter(([timeS]) => timeS > this.timeS - WINDOW_S);
    // A restarted controller reports 0 until the UEs next tell it their count.
    if (status.completed >= (this.#progress.at(-1)?.[1] ?? 0)) this.#progress.push([this.timeS, status.completed]);
    while (this.#progress[1]?.[0] < this.timeS - RATE_WINDOW_S) this.#progress.shift();
    for (const [kind, events] of Map.groupBy(status.events, (event) => event.kind)) {
      if (!this.#events.has(kind)) this.#events.set(kind, new Map());
      merge(this.#events.get(kind), events, JSON.stringify);
    }
    return merge(this.#migrations, status.migrations, (migration) => migration.migration_id);
  }

  get migrations() {
    return [...this.#migrations.values()].sort((a, b) => b.started_s - a.started_s);
  }

  get events() {
    return [...this.#events.values()].flatMap((kind) => [...kind.values()]).sort((a, b) => b.time_s - a.time_s);
  }

  tasksOf(workload) {
    return this.tasks.filter((task) => task[3] === workload);
  }

  get tasksPerS() {
    const [fromS, before] = this.#progress[0];
    const [untilS, after] = this.#progress.at(-1);
    return untilS > fromS ? (after - before) / (untilS - fromS) : undefined;
  }
}
