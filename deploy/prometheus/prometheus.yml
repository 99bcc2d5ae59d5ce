global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: akin
    static_configs:
      - targets: [akin:6333]
    # The read-only key. A daemon without a key ignores it.
    authorization:
      credentials_file: /tmp/akin-key
