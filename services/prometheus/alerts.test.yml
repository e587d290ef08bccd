# promtool test rules services/prometheus/alerts.test.yml
# Each case is healthy for its first minute, in which its alert must stay quiet.
rule_files: [../../src/splitbed/monitoring/alerts.yml]
evaluation_interval: 2s

tests:
  - interval: 10s
    input_series:
      - {series: splitbed_run_valid, values: 1x6 stale}
    alert_rule_test:
      - {eval_time: 60s, alertname: ControllerAbsent}
      - {eval_time: 80s, alertname: ControllerAbsent} # A restart is no cause for alarm.
      - eval_time: 110s
        alertname: ControllerAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The controller does not answer. UEs keep their last decisions and no service moves.

  - interval: 10s
    input_series:
      - {series: 'splitbed_unit_ready{name="ue"}', values: 1x12}
      - {series: 'splitbed_unit_ready{name="worker-a"}', values: 1x6 0x6}
      - {series: splitbed_run_valid, values: 1x6 0x6}
    alert_rule_test:
      - {eval_time: 60s, alertname: UnitNotReady}
      - {eval_time: 60s, alertname: RunNotValid}
      - eval_time: 110s
        alertname: UnitNotReady
        exp_alerts:
          - exp_labels: {severity: critical, name: worker-a}
            exp_annotations: {summary: worker-a is not ready. Read its log.}
      - eval_time: 110s
        alertname: RunNotValid
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The host does not keep up, so these figures are not valid. Raise time_scale or lower the load.

  # Over both workloads together, too few tasks fail or are late for either alert.
  - interval: 10s
    input_series:
      - {series: 'splitbed_tasks_total{workload="camera",status="completed"}', values: 0+9000x13}
      - {series: 'splitbed_deadline_misses_total{workload="camera"}', values: 0x13}
      - {series: 'splitbed_tasks_total{workload="scan",status="completed"}', values: 0+30x13}
      - {series: 'splitbed_tasks_total{workload="scan",status="failed",reason="overload"}', values: 0x6 10+10x6}
      - {series: 'splitbed_deadline_misses_total{workload="scan"}', values: 0+1x6 26+20x6}
      - {series: splitbed_open_tasks, values: 3x13}
    alert_rule_test:
      - {eval_time: 60s, alertname: TasksFailing}
      - {eval_time: 60s, alertname: DeadlinesMissed}
      - {eval_time: 120s, alertname: TasksStalled}
      - eval_time: 120s
        alertname: TasksFailing
        exp_alerts:
          - exp_labels: {severity: critical, workload: scan}
            exp_annotations: {summary: 25% of the scan tasks fail.}
      - eval_time: 120s
        alertname: DeadlinesMissed
        exp_alerts:
          - exp_labels: {severity: warning, workload: scan}
            exp_annotations: {summary: 50% of the scan tasks miss their deadline.}

  # An idle testbed ends no tasks either, and is not stalled.
  - interval: 10s
    input_series:
      - {series: 'splitbed_tasks_total{status="completed"}', values: 5x13}
      - {series: splitbed_open_tasks, values: 0x6 4x6}
    alert_rule_test:
      - {eval_time: 60s, alertname: TasksStalled}
      - eval_time: 120s
        alertname: TasksStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Tasks are waiting and none has ended for 30 seconds.}

  - interval: 10s
    input_series:
      - {series: 'splitbed_decisions_total{slot="offload",agent="mine"}', values: 0+100x13}
      - {series: 'splitbed_fallbacks_total{slot="offload",agent="mine",cause="late"}', values: 0+1x6 26+20x6}
      - {series: 'splitbed_link_dropped_frames_total{source="a",target="b"}', values: 0x6 5+5x6}
    alert_rule_test:
      - {eval_time: 60s, alertname: AgentFallingBack}
      - {eval_time: 60s, alertname: LinkDropping}
      - eval_time: 120s
        alertname: AgentFallingBack
        exp_alerts:
          - exp_labels: {severity: warning, slot: offload, agent: mine}
            exp_annotations: {summary: The safe default makes 20% of the offload decisions.}
      - eval_time: 120s
        alertname: LinkDropping
        exp_alerts:
          - exp_labels: {severity: warning, source: a, target: b}
            exp_annotations: {summary: The link from a to b is full or cut.}

  # The series begins with the first failure, at 70 s, and the second comes at 170 s.
  - interval: 10s
    input_series:
      - {series: 'splitbed_migrations_total{source="a",target="b",status="completed"}', values: 1+1x20}
      - {series: 'splitbed_migrations_total{source="a",target="b",status="failed"}', values: _x7 1x9 2x3}
    alert_rule_test:
      - {eval_time: 60s, alertname: MigrationFailed}
      - {eval_time: 150s, alertname: MigrationFailed}
      - eval_time: 80s
        alertname: MigrationFailed
        exp_alerts: &failed
          - exp_labels: {severity: warning, source: a, target: b}
            exp_annotations: {summary: A migration from a to b failed and was rolled back.}
      - {eval_time: 180s, alertname: MigrationFailed, exp_alerts: *failed}
