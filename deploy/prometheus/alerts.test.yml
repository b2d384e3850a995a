# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: concept drift fires for an hour, and a shift alone does not
    interval: 1m
    input_series:
      - series: 'leafwatch_verdict_timestamp_seconds{pipeline="p", case="10"}'
        values: 0x9 600x80
      - series: 'leafwatch_verdict_timestamp_seconds{pipeline="p", case="01"}'
        values: 0 60x90
    alert_rule_test:
      - {alertname: LeafwatchConceptDrift, eval_time: 9m, exp_alerts: []}
      - alertname: LeafwatchConceptDrift
        eval_time: 10m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: warning, case: "10"}
            exp_annotations: {summary: "p: the concept has changed (case 10)."}
      - {alertname: LeafwatchConceptDrift, eval_time: 71m, exp_alerts: []}

  - name: a shift must last
    interval: 1m
    input_series:
      - series: 'leafwatch_open_incidents{pipeline="p", agent="monitor", cause="shift"}'
        values: 1x5 0x5 1x20
    alert_rule_test:
      - {alertname: LeafwatchDataShift, eval_time: 15m, exp_alerts: []}
      - alertname: LeafwatchDataShift
        eval_time: 25m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: info}
            exp_annotations: {summary: "p: the traffic differs from what the model learned on."}

  - name: a fall in accuracy counts only past its interval
    interval: 5m
    input_series:
      - series: 'leafwatch_accuracy_ratio{pipeline="p"}'
        values: 0.95x60 0.9x10 0.8x10
      - series: 'leafwatch_accuracy_high_ratio{pipeline="p"}'
        values: 0.97x60 0.96x10 0.85x10
    alert_rule_test:
      - {alertname: LeafwatchAccuracyFell, eval_time: 350m, exp_alerts: []}
      - alertname: LeafwatchAccuracyFell
        eval_time: 390m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: critical}
            exp_annotations: {summary: "p: accuracy is at most 85%, below its usual level."}

  - name: a pin is not reported as a rollback, until it is forgotten
    interval: 5m
    input_series:
      - series: 'leafwatch_open_incidents{pipeline="p", agent="trainer", cause="rollback"}'
        values: 0 1x400
      - series: 'leafwatch_model_pinned{pipeline="p"}'
        values: 0x2 1x400
    alert_rule_test:
      - alertname: LeafwatchRolledBack
        eval_time: 5m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: warning}
            exp_annotations: {summary: "p: an earlier model is serving in place of the newest."}
      - {alertname: LeafwatchRolledBack, eval_time: 20m, exp_alerts: []}
      - {alertname: LeafwatchStillPinned, eval_time: 23h, exp_alerts: []}
      - alertname: LeafwatchStillPinned
        eval_time: 25h
        exp_alerts:
          - exp_labels: {pipeline: p, severity: info}
            exp_annotations: {summary: "p: a model has been pinned for a day."}

  - name: builds must keep failing
    interval: 1m
    input_series:
      - series: 'leafwatch_open_incidents{pipeline="p", agent="trainer", cause="failed-build"}'
        values: 1 0 1x10
    alert_rule_test:
      - {alertname: LeafwatchBuildsFailing, eval_time: 4m, exp_alerts: []}
      - alertname: LeafwatchBuildsFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: critical}
            exp_annotations: {summary: "p: the trainer cannot build a model."}

  - name: queries wait a whole day for an answer
    interval: 5m
    input_series:
      - series: 'leafwatch_pending_queries{pipeline="p"}'
        values: 5x400
      - series: 'leafwatch_labels_total{pipeline="p"}'
        values: 0x24 1x400
    alert_rule_test:
      - {alertname: LeafwatchQueriesUnanswered, eval_time: 1h, exp_alerts: []}
      - {alertname: LeafwatchQueriesUnanswered, eval_time: 25h, exp_alerts: []}
      - alertname: LeafwatchQueriesUnanswered
        eval_time: 27h
        exp_alerts:
          - exp_labels: {pipeline: p, severity: warning}
            exp_annotations: {summary: "p: no query has been answered for a day."}

  - name: a replaced process is no outage, but the last one going is
    interval: 1m
    input_series:
      - series: 'leafwatch_build_info{pipeline="p", instance="a"}'
        values: 1x5 stale
      - series: 'leafwatch_build_info{pipeline="p", instance="b"}'
        values: _x6 1x10 stale
    alert_rule_test:
      - {alertname: LeafwatchDown, eval_time: 15m, exp_alerts: []}
      - alertname: LeafwatchDown
        eval_time: 21m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: critical}
            exp_annotations: {summary: "p: no process can be scraped."}

  - name: a standby takes over, but a missing agent is noticed
    interval: 1m
    input_series:
      - series: 'leafwatch_agent_status{pipeline="p", agent="classifier", status="active"}'
        values: 1x30
      - series: 'leafwatch_agent_status{pipeline="p", agent="monitor", status="active"}'
        values: 1x30
      - series: 'leafwatch_agent_status{pipeline="p", agent="sampler", status="active"}'
        values: 1x30
      - series: 'leafwatch_agent_status{pipeline="p", agent="trainer", status="active", instance="a"}'
        values: 1x3 stale
      - series: 'leafwatch_agent_status{pipeline="p", agent="trainer", status="active", instance="b"}'
        values: 0x4 1x10 stale
    alert_rule_test:
      - {alertname: LeafwatchAgentMissing, eval_time: 12m, exp_alerts: []}
      - alertname: LeafwatchAgentMissing
        eval_time: 23m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: critical}
            exp_annotations: {summary: "p: only 3 of the 4 agents are active."}

  - name: a stuck agent and a lost broker
    interval: 1m
    input_series:
      - series: 'leafwatch_agent_alive{pipeline="p", agent="sampler", instance="a"}'
        values: 1x5 0x10
      - series: 'leafwatch_broker_reachable{pipeline="p"}'
        values: 1 0 1x3 0x10
    alert_rule_test:
      - {alertname: LeafwatchAgentStuck, eval_time: 5m, exp_alerts: []}
      - alertname: LeafwatchAgentStuck
        eval_time: 8m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: critical, agent: sampler, instance: a}
            exp_annotations: {summary: "p: the sampler on a has stopped working."}
      - {alertname: LeafwatchBrokerLost, eval_time: 4m, exp_alerts: []}
      - alertname: LeafwatchBrokerLost
        eval_time: 9m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: critical}
            exp_annotations: {summary: "p: Kafka does not answer."}

  - name: a backlog that shrinks is no alarm
    interval: 1m
    input_series:
      - series: 'leafwatch_lag_messages{pipeline="p", agent="classifier", partition="0"}'
        values: 90000-2000x30 50000x40
    alert_rule_test:
      - {alertname: LeafwatchFallingBehind, eval_time: 30m, exp_alerts: []}
      - alertname: LeafwatchFallingBehind
        eval_time: 60m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: warning, agent: classifier}
            exp_annotations: {summary: "p: the classifier is 50k messages behind, and not catching up."}

  - name: a few dead letters are no alarm, and nothing but dead letters is
    interval: 1m
    input_series:
      - series: 'leafwatch_predictions_total{pipeline="p"}'
        values: 0+1000x20 20000x30
      - series: 'leafwatch_dead_letters_total{pipeline="p", agent="classifier"}'
        values: 0+5x20 100+1000x30
    alert_rule_test:
      - {alertname: LeafwatchDeadLetters, eval_time: 20m, exp_alerts: []}
      - alertname: LeafwatchDeadLetters
        eval_time: 40m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: warning}
            exp_annotations: {summary: "p: more than 1 record in 100 cannot be read."}

  - name: one bad label is no alarm
    interval: 1m
    input_series:
      - series: 'leafwatch_labels_total{pipeline="p"}'
        values: 0+1x60
      - series: 'leafwatch_dead_letters_total{pipeline="p", agent="trainer"}'
        values: 0 1x29 2+1x30
    alert_rule_test:
      - {alertname: LeafwatchLabelsRefused, eval_time: 25m, exp_alerts: []}
      - alertname: LeafwatchLabelsRefused
        eval_time: 50m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: warning}
            exp_annotations: {summary: "p: labels are arriving that cannot be used."}

  - name: a classifier may trail by a moment, but not for good
    interval: 1m
    input_series:
      - series: 'leafwatch_model_version{pipeline="p", agent="trainer", instance="t"}'
        values: 2+10x30
      - series: 'leafwatch_model_version{pipeline="p", agent="classifier", instance="a"}'
        values: 1+10x10 101x20
    alert_rule_test:
      - {alertname: LeafwatchStaleModel, eval_time: 10m, exp_alerts: []}
      - alertname: LeafwatchStaleModel
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pipeline: p, severity: warning, agent: classifier, instance: a}
            exp_annotations: {summary: "p: the classifier on a still serves version 101."}
