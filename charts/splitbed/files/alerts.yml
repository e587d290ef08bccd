# Windows are short because runs are. services/prometheus/alerts.test.yml tests every rule.
groups:
  - name: splitbed
    rules:
      # The controller names the targets, so `up` alone would miss a controller that never answered.
      - alert: ControllerAbsent
        expr: absent(splitbed_run_valid)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The controller does not answer. UEs keep their last decisions and no service moves.

      - alert: UnitNotReady
        expr: max by (name) (splitbed_unit_ready) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is not ready. Read its log."

      - alert: RunNotValid
        expr: min(splitbed_run_valid) == 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: The host does not keep up, so these figures are not valid. Raise time_scale or lower the load.

      # Shares are of each workload, or a busy one would hide another that fails outright.
      - alert: TasksFailing
        expr: |
          sum by (workload) (rate(splitbed_tasks_total{status="failed"}[30s]))
            / sum by (workload) (rate(splitbed_tasks_total[30s])) > 0.01
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.workload }} tasks fail."

      - alert: TasksStalled
        expr: sum(min_over_time(splitbed_open_tasks[30s])) > 0 and sum(rate(splitbed_tasks_total[30s])) == 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: Tasks are waiting and none has ended for 30 seconds.

      - alert: DeadlinesMissed
        expr: |
          sum by (workload) (rate(splitbed_deadline_misses_total[30s]))
            / sum by (workload) (rate(splitbed_tasks_total[30s])) > 0.1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.workload }} tasks miss their deadline."

      - alert: AgentFallingBack
        expr: |
          sum by (slot, agent) (rate(splitbed_fallbacks_total[30s]))
            / sum by (slot, agent) (rate(splitbed_decisions_total[30s])) > 0.05
        for: 10s
        labels: {severity: warning}
        annotations:
          summary: "The safe default makes {{ $value | humanizePercentage }} of the {{ $labels.slot }} decisions."

      # A pair's first failure begins its series at 1, where increase() sees nothing.
      - alert: MigrationFailed
        expr: |
          sum by (source, target) (
            increase(splitbed_migrations_total{status="failed"}[1m]) > 0
            or splitbed_migrations_total{status="failed"}
              unless last_over_time(splitbed_migrations_total{status="failed"}[5m] offset 1m)
          )
        labels: {severity: warning}
        annotations:
          summary: "A migration from {{ $labels.source }} to {{ $labels.target }} failed and was rolled back."

      - alert: LinkDropping
        expr: sum by (source, target) (rate(splitbed_link_dropped_frames_total[30s])) > 0
        for: 10s
        labels: {severity: warning}
        annotations:
          summary: "The link from {{ $labels.source }} to {{ $labels.target }} is full or cut."
