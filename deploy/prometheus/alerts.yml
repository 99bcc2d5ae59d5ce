groups:
  - name: akin
    rules:
      - alert: AkinDown
        expr: up{job="akin"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "akin does not answer"}

      - alert: AkinFallsBack
        expr: increase(akin_cpu_fallbacks_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "GPU calls fail ({{ $labels.reason }}), and the CPU answers"}

      - alert: AkinDegraded
        expr: akin_degraded == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The GPU is faulty or stuck; /health says why"}

      - alert: AkinQueueIsDeep
        expr: avg_over_time(akin_queue_depth[2m]) / (akin_queue_limit > 0) > 0.5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The queue is over half of max-queue"}

      - alert: AkinErrors
        expr: increase(akin_replies_total{code=~"500|507"}[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "Requests fail with {{ $labels.code }}; the log says why"}

      - alert: AkinRefusesWork
        expr: >-
          sum without (code) (rate(akin_replies_total{code="503"}[5m]))
          / sum without (code) (rate(akin_replies_total[5m])) > 0.05
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of requests get 503"}

      - alert: AkinMemoryIsShort
        expr: akin_memory_bytes / akin_memory_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over 90% of max-memory is in use"}

      - alert: AkinDamagedData
        expr: akin_damaged_files > 0
        labels: {severity: critical}
        annotations: {summary: "A collection or decoder did not load; /stats says which"}
