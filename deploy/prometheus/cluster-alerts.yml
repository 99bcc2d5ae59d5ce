# These stay quiet for a daemon that is not part of a cluster. Each node reports on all of them.
groups:
  - name: akin-cluster
    rules:
      - alert: AkinHasNoQuorum
        expr: akin_cluster_quorum == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "A node is cut off from NATS, or most NATS servers are down"}

      - alert: AkinShardIsMissing
        expr: max by (job, shard) (akin_cluster_shard_copies) == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "No node serves shard {{ $labels.shard }}"}

      - alert: AkinNodeIsNotReady
        expr: max by (job, node) (akin_cluster_node_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.node }} is down or behind; /cluster says which"}

      - alert: AkinNodeLags
        expr: min by (job, node) (akin_cluster_node_lag and akin_cluster_node_ready == 1) > 1000
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.node }} is over 1,000 messages behind the log"}

      - alert: AkinLogIsFilling
        expr: max by (job) (akin_cluster_log_bytes / (akin_cluster_log_limit_bytes > 0)) > 0.5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The log on NATS is over half of cluster-log-size"}
