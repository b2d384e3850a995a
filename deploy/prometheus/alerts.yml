# Each alert has an entry under its name in docs/runbook.md, and tests in alerts.test.yml.
groups:
  - name: leafwatch-model
    rules:
      - alert: LeafwatchConceptDrift
        expr: time() - max by (pipeline, case) (leafwatch_verdict_timestamp_seconds{case=~"1.*"} > 0) < 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: the concept has changed (case {{ $labels.case }})."

      - alert: LeafwatchDataShift
        expr: max by (pipeline) (leafwatch_open_incidents{cause="shift"}) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pipeline }}: the traffic differs from what the model learned on."

      - alert: LeafwatchAccuracyFell
        expr: |
          max by (pipeline) (leafwatch_accuracy_high_ratio)
            < avg_over_time(max by (pipeline) (leafwatch_accuracy_ratio)[1d:5m]) - 0.02
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: accuracy is at most {{ $value | humanizePercentage }}, below its usual level."

      - alert: LeafwatchRolledBack
        expr: |
          max by (pipeline) (leafwatch_open_incidents{cause="rollback"}) > 0
            unless max by (pipeline) (leafwatch_model_pinned) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: an earlier model is serving in place of the newest."

      - alert: LeafwatchStillPinned
        expr: max by (pipeline) (leafwatch_model_pinned) == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pipeline }}: a model has been pinned for a day."

      - alert: LeafwatchBuildsFailing
        expr: max by (pipeline) (leafwatch_open_incidents{cause="failed-build"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: the trainer cannot build a model."

      - alert: LeafwatchQueriesUnanswered
        expr: |
          max by (pipeline) (leafwatch_pending_queries offset 1d) > 0
            and max by (pipeline) (leafwatch_pending_queries) > 0
            and sum by (pipeline) (increase(leafwatch_labels_total[1d])) == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: no query has been answered for a day."

  - name: leafwatch-service
    rules:
      - alert: LeafwatchDown
        expr: |
          group by (pipeline) (last_over_time(leafwatch_build_info[1d]))
            unless group by (pipeline) (leafwatch_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: no process can be scraped."

      - alert: LeafwatchAgentMissing
        expr: sum by (pipeline) (max by (pipeline, agent) (leafwatch_agent_status{status="active"})) < 4
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: only {{ $value }} of the 4 agents are active."

      - alert: LeafwatchAgentStuck
        expr: leafwatch_agent_alive == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: the {{ $labels.agent }} on {{ $labels.instance }} has stopped working."

      - alert: LeafwatchBrokerLost
        expr: min by (pipeline) (leafwatch_broker_reachable) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: Kafka does not answer."

      - alert: LeafwatchFallingBehind
        expr: |
          sum by (pipeline, agent) (leafwatch_lag_messages) > 1000
            and sum by (pipeline, agent) (leafwatch_lag_messages)
              >= sum by (pipeline, agent) (leafwatch_lag_messages offset 10m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: the {{ $labels.agent }} is {{ $value | humanize }} messages behind, and not catching up."

      - alert: LeafwatchDeadLetters
        expr: |
          sum by (pipeline) (rate(leafwatch_dead_letters_total{agent="classifier"}[5m]))
            > 0.01 * sum by (pipeline) (rate(leafwatch_predictions_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: more than 1 record in 100 cannot be read."

      - alert: LeafwatchLabelsRefused
        expr: |
          sum by (pipeline) (increase(leafwatch_dead_letters_total{agent="trainer"}[1h]))
            > 2 + 0.05 * sum by (pipeline) (increase(leafwatch_labels_total[1h]))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: labels are arriving that cannot be used."

      - alert: LeafwatchStaleModel
        expr: |
          leafwatch_model_version{agent="classifier"} < on (pipeline) group_left
            max by (pipeline) (leafwatch_model_version{agent="trainer"} offset 1m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: the classifier on {{ $labels.instance }} still serves version {{ $value }}."
