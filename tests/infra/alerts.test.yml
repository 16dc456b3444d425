# For `promtool test rules`. Each alert must both fire and keep quiet.
rule_files:
  - ../../infra/prometheus/memstream.rules.yml

tests:
  - name: a stopped ingest makes one alert, however many API copies see it
    interval: 1m
    input_series:
      - series: 'memstream_oldest_unapplied_age_seconds{instance="api-1", source="log"}'
        values: 0+60x10 0x5
      - series: 'memstream_oldest_unapplied_age_seconds{instance="api-2", source="log"}'
        values: 0+60x10 0x5
      - series: 'memstream_oldest_unapplied_age_seconds{instance="api-1", source="blip"}'
        values: 0 90 0x13
    alert_rule_test:
      - {eval_time: 3m, alertname: MemstreamIndexStale, exp_alerts: []}
      - eval_time: 5m
        alertname: MemstreamIndexStale
        exp_alerts:
          - exp_labels: {severity: critical, source: log}
            exp_annotations:
              summary: A record in log has waited 5m 0s to be applied.
              runbook: docs/operate/runbook.md#memstreamindexstale
      - {eval_time: 12m, alertname: MemstreamIndexStale, exp_alerts: []}

  - name: a record that the archive lacks for a quarter of an hour
    interval: 1m
    input_series:
      - series: 'memstream_unarchived_age_seconds{instance="api-1"}'
        values: 0+60x20
    alert_rule_test:
      - {eval_time: 15m, alertname: MemstreamArchiveStalled, exp_alerts: []}
      - eval_time: 20m
        alertname: MemstreamArchiveStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A record has waited 20m 0s to be archived and trimmed.
              runbook: docs/operate/runbook.md#memstreamarchivestalled

  - name: lag alerts while it grows, and not while it drains or is small
    interval: 1m
    input_series:
      - series: 'memstream_consumer_lag{source="growing"}'
        values: 0+500x40
      - series: 'memstream_consumer_lag{source="draining"}'
        values: 90000-500x40
      - series: 'memstream_consumer_lag{source="small"}'
        values: 0+5x40
    alert_rule_test:
      - {eval_time: 10m, alertname: MemstreamLagGrowing, exp_alerts: []}
      - eval_time: 30m
        alertname: MemstreamLagGrowing
        exp_alerts:
          - exp_labels: {severity: warning, source: growing}
            exp_annotations:
              summary: Ingest is falling further behind growing.
              runbook: docs/operate/runbook.md#memstreamlaggrowing

  - name: a topic alerts when it gives only skipped records, and not when it is noisy or silent
    interval: 10m
    input_series:
      - series: 'memstream_source_records_total{source="renamed", outcome="skipped"}'
        values: 0+9x15
      - series: 'memstream_source_records_total{source="renamed", outcome="event"}'
        values: 70x15
      - series: 'memstream_source_records_total{source="noisy", outcome="skipped"}'
        values: 0+900x15
      - series: 'memstream_source_records_total{source="noisy", outcome="event"}'
        values: 0 1x14
      - series: 'memstream_source_records_total{source="silent", outcome="skipped"}'
        values: 5x15
    alert_rule_test:
      - {eval_time: 1h, alertname: MemstreamSourceAllSkipped, exp_alerts: []}
      - eval_time: 140m
        alertname: MemstreamSourceAllSkipped
        exp_alerts:
          - exp_labels: {severity: warning, source: renamed}
            exp_annotations:
              summary: Records of renamed are skipped, and none became an event in a day.
              runbook: docs/operate/runbook.md#memstreamsourceallskipped

  - name: an input that fails at every retry alerts, and one that fails once does not
    interval: 1m
    input_series:
      - series: 'memstream_set_aside_total{role="dreaming"}'
        values: 0 1x14 2x14 3x14
      - series: 'memstream_set_aside_total{role="refine"}'
        values: 0 1x44
    alert_rule_test:
      - {eval_time: 20m, alertname: MemstreamInputKeepsFailing, exp_alerts: []}
      - eval_time: 40m
        alertname: MemstreamInputKeepsFailing
        exp_alerts:
          - exp_labels: {severity: warning, role: dreaming}
            exp_annotations:
              summary: The role dreaming keeps setting inputs aside.
              runbook: docs/operate/runbook.md#memstreaminputkeepsfailing

  - name: a backlog is measured against its own topic's retention
    interval: 1m
    input_series:
      - series: 'memstream_oldest_unapplied_age_seconds{source="hour"}'
        values: 0+60x60
      - series: 'memstream_oldest_unapplied_age_seconds{source="week"}'
        values: 0+60x60
      - series: 'memstream_oldest_unapplied_age_seconds{source="log"}'
        values: 0+60x60
      - series: 'memstream_source_retention_seconds{source="hour"}'
        values: 3600x60
      - series: 'memstream_source_retention_seconds{source="week"}'
        values: 604800x60
    alert_rule_test:
      - {eval_time: 29m, alertname: MemstreamBacklogNearRetention, exp_alerts: []}
      - eval_time: 35m
        alertname: MemstreamBacklogNearRetention
        exp_alerts:
          - exp_labels: {severity: critical, source: hour}
            exp_annotations:
              summary: Unread records in hour have used over half of its retention.
              runbook: docs/operate/runbook.md#memstreambacklognearretention

  - name: the first dead letter alerts, and so does a later one
    interval: 1m
    input_series:
      - series: 'memstream_dead_letters_total{source="events"}'
        values: _x20 1x29 2x30
    alert_rule_test:
      - {eval_time: 19m, alertname: MemstreamDeadLetters, exp_alerts: []}
      - eval_time: 21m
        alertname: MemstreamDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, source: events}
            exp_annotations:
              summary: Records of events became dead letters.
              runbook: docs/operate/runbook.md#memstreamdeadletters
      - {eval_time: 45m, alertname: MemstreamDeadLetters, exp_alerts: []}
      - eval_time: 52m
        alertname: MemstreamDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, source: events}
            exp_annotations:
              summary: Records of events became dead letters.
              runbook: docs/operate/runbook.md#memstreamdeadletters
      - {eval_time: 70m, alertname: MemstreamDeadLetters, exp_alerts: []}

  - name: tiering and dreaming alert an hour after their work was due
    interval: 1m
    input_series:
      - series: 'memstream_tiering_overdue_seconds{instance="api"}'
        values: 0+60x90
      - series: 'memstream_tiering_overdue_seconds{instance="worker"}'
        values: 0x90
      - series: 'memstream_dream_backlog_age_seconds{instance="api"}'
        values: 0+60x90
      - series: 'memstream_dream_backlog_age_seconds{instance="worker"}'
        values: 0x90
    alert_rule_test:
      - {eval_time: 60m, alertname: MemstreamTieringStalled, exp_alerts: []}
      - eval_time: 75m
        alertname: MemstreamTieringStalled
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A scope has awaited a tiering pass for 1h 15m 0s.
              runbook: docs/operate/runbook.md#memstreamtieringstalled
      - {eval_time: 60m, alertname: MemstreamDreamingStalled, exp_alerts: []}
      - eval_time: 75m
        alertname: MemstreamDreamingStalled
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An episode has waited 1h 15m 0s to be dreamt.
              runbook: docs/operate/runbook.md#memstreamdreamingstalled

  - name: a refining backlog alerts only while it does not move
    interval: 1m
    input_series:
      - series: 'memstream_unrefined_memories{instance="api"}'
        values: 500x60 0x30
      - series: 'memstream_unrefined_memories{instance="ingest"}'
        values: 0x90
      - series: 'memstream_refine_freshness_seconds_count{instance="ingest"}'
        values: 0+10x30 300x60
    alert_rule_test:
      - {eval_time: 30m, alertname: MemstreamRefiningStalled, exp_alerts: []}
      - eval_time: 55m
        alertname: MemstreamRefiningStalled
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 500 memories await deep vectors, and none is getting any.
              runbook: docs/operate/runbook.md#memstreamrefiningstalled
      - {eval_time: 85m, alertname: MemstreamRefiningStalled, exp_alerts: []}

  - name: an endpoint that is down or slow alerts, and one late query does not
    interval: 15s
    input_series:
      - series: 'memstream_embedding_outage_seconds{instance="refine"}'
        values: 0x40 15+15x40 0x120
      - series: 'memstream_degraded_reads_total{instance="api"}'
        values: 0x4 1x115 1+1x80
    alert_rule_test:
      - {eval_time: 9m, alertname: MemstreamDeepModelFailing, exp_alerts: []}
      - eval_time: 18m
        alertname: MemstreamDeepModelFailing
        exp_alerts: &deep_model_failing
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The deep model keeps failing, so search goes without its vectors.
              runbook: docs/operate/runbook.md#memstreamdeepmodelfailing
      - {eval_time: 28m, alertname: MemstreamDeepModelFailing, exp_alerts: []}
      - {eval_time: 40m, alertname: MemstreamDeepModelFailing, exp_alerts: *deep_model_failing}

  - name: losing every API copy is an alert of its own
    interval: 1m
    input_series:
      - series: 'memstream_consumer_lag{source="log"}'
        values: 0x10 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: MemstreamUnwatched, exp_alerts: []}
      - eval_time: 20m
        alertname: MemstreamUnwatched
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No API copy is reporting, so the other alerts cannot fire.
              runbook: docs/operate/runbook.md#memstreamunwatched

  - name: a store that keeps failing alerts, and a blip or a text that fails to embed does not
    interval: 15s
    input_series:
      - series: 'memstream_errors_total{part="kafka"}'
        values: 0+1x40 40x40
      - series: 'memstream_errors_total{part="milvus"}'
        values: 0 0 0 5x70
      - series: 'memstream_errors_total{part="embedding"}'
        values: 0+1x80
    alert_rule_test:
      - eval_time: 200s
        alertname: MemstreamStoreFailing
        exp_alerts:
          - exp_labels: {severity: critical, part: kafka}
            exp_annotations:
              summary: Calls to kafka keep failing.
              runbook: docs/operate/runbook.md#memstreamstorefailing
      - {eval_time: 15m, alertname: MemstreamStoreFailing, exp_alerts: []}

  - name: gauges are stale once no API copy renews them
    interval: 1m
    input_series:
      - series: 'memstream_last_success_timestamp_seconds{instance="api-1", task="monitor"}'
        values: 0x20
      - series: 'memstream_last_success_timestamp_seconds{instance="api-2", task="monitor"}'
        values: 0+60x10 600x10
    alert_rule_test:
      - {eval_time: 10m, alertname: MemstreamGaugesStale, exp_alerts: []}
      - eval_time: 15m
        alertname: MemstreamGaugesStale
        exp_alerts:
          - exp_labels: {severity: critical, task: monitor}
            exp_annotations:
              summary: The gauges of the task monitor are old, so other alerts may not fire.
              runbook: docs/operate/runbook.md#memstreamgaugesstale
