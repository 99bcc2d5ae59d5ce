global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml
  - cluster-alerts.yml

scrape_configs:
  - job_name: akin
    static_configs:
      - targets: [127.0.0.1:6333]
    # If the daemon has keys, put the read-only one in a file:
    # authorization: {credentials_file: /etc/prometheus/akin-key}
