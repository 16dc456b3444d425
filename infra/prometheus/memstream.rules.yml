# Every API copy reports the same totals, and workers report 0, so gauges are read with max.
groups:
  - name: memstream
    rules:
      - alert: MemstreamIndexStale
        # Not the freshness histogram, which falls silent when ingest stops.
        expr: max by (source) (memstream_oldest_unapplied_age_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A record in {{ $labels.source }} has waited {{ $value | humanizeDuration }} to be applied."
          runbook: docs/operate/runbook.md#memstreamindexstale

      - alert: MemstreamStoreFailing
        expr: |
          sum by (part) (rate(memstream_errors_total{part=~"kafka|log|milvus|cold|registry"}[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Calls to {{ $labels.part }} keep failing."
          runbook: docs/operate/runbook.md#memstreamstorefailing

      - alert: MemstreamGaugesStale
        expr: |
          time() - max by (task) (memstream_last_success_timestamp_seconds{task="monitor"}) > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The gauges of the task {{ $labels.task }} are old, so other alerts may not fire."
          runbook: docs/operate/runbook.md#memstreamgaugesstale

      - alert: MemstreamLagGrowing
        expr: |
          max by (source) (memstream_consumer_lag) > 1000
          and deriv((max by (source) (memstream_consumer_lag))[10m:1m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Ingest is falling further behind {{ $labels.source }}."
          runbook: docs/operate/runbook.md#memstreamlaggrowing

      - alert: MemstreamBacklogNearRetention
        expr: |
          max by (source) (memstream_oldest_unapplied_age_seconds)
          / min by (source) (memstream_source_retention_seconds) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Unread records in {{ $labels.source }} have used over half of its retention."
          runbook: docs/operate/runbook.md#memstreambacklognearretention

      - alert: MemstreamArchiveStalled
        expr: max(memstream_unarchived_age_seconds) > 900
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A record has waited {{ $value | humanizeDuration }} to be archived and trimmed."
          runbook: docs/operate/runbook.md#memstreamarchivestalled

      - alert: MemstreamDeadLetters
        # A series starts with its first dead letter, which `increase` cannot see.
        expr: |
          sum by (source) (
            (memstream_dead_letters_total unless memstream_dead_letters_total offset 15m)
            or increase(memstream_dead_letters_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.source }} became dead letters."
          runbook: docs/operate/runbook.md#memstreamdeadletters

      - alert: MemstreamSourceAllSkipped
        expr: |
          sum by (source) (rate(memstream_source_records_total{outcome="skipped"}[1h])) > 0
          unless sum by (source) (rate(memstream_source_records_total{outcome="event"}[1d])) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.source }} are skipped, and none became an event in a day."
          runbook: docs/operate/runbook.md#memstreamsourceallskipped

      - alert: MemstreamInputKeepsFailing
        # What was set aside is tried again within 15 minutes, so a lasting fault keeps this above 0.
        expr: sum by (role) (rate(memstream_set_aside_total[20m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The role {{ $labels.role }} keeps setting inputs aside."
          runbook: docs/operate/runbook.md#memstreaminputkeepsfailing

      - alert: MemstreamTieringStalled
        expr: max(memstream_tiering_overdue_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A scope has awaited a tiering pass for {{ $value | humanizeDuration }}."
          runbook: docs/operate/runbook.md#memstreamtieringstalled

      - alert: MemstreamRefiningStalled
        # Ingest's count, since vectors that it refuses are no progress.
        expr: |
          max(memstream_unrefined_memories) > 0
          unless sum(rate(memstream_refine_freshness_seconds_count[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} memories await deep vectors, and none is getting any."
          runbook: docs/operate/runbook.md#memstreamrefiningstalled

      - alert: MemstreamDeepModelFailing
        expr: |
          max(memstream_embedding_outage_seconds) > 0
          or sum(rate(memstream_degraded_reads_total[1m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The deep model keeps failing, so search goes without its vectors.
          runbook: docs/operate/runbook.md#memstreamdeepmodelfailing

      - alert: MemstreamDreamingStalled
        expr: max(memstream_dream_backlog_age_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "An episode has waited {{ $value | humanizeDuration }} to be dreamt."
          runbook: docs/operate/runbook.md#memstreamdreamingstalled

      - alert: MemstreamUnwatched
        expr: absent(memstream_consumer_lag)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No API copy is reporting, so the other alerts cannot fire.
          runbook: docs/operate/runbook.md#memstreamunwatched
