# docker compose up                          the daemon, on 127.0.0.1:6333
# docker compose --profile monitoring up     with Prometheus, on 127.0.0.1:9090
# docker compose run --rm bench --quick      the benchmark
name: akin

services:
  akin:
    build:
      context: ..
      target: cpu
    image: akin:cpu
    ports:
      - 127.0.0.1:6333:6333
    environment:
      # Only while the port is published on loopback. Set a key before you widen it.
      AKIN_ALLOW_NO_KEY: "true"
      AKIN_ALLOWED_HOSTS: akin
      AKIN_API_KEY: ${AKIN_API_KEY:-}
      AKIN_READ_ONLY_KEY: ${AKIN_READ_ONLY_KEY:-}
      AKIN_DEMO: ${AKIN_DEMO:-}
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    restart: unless-stopped
    # Above shutdown-seconds, so that running requests finish.
    stop_grace_period: 90s

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v2.53.4
    # The packaged settings, aimed at the container. Prometheus reads a key only from a file.
    entrypoint: [sh, -c]
    command:
      - >-
        cd /tmp && cp /etc/prometheus/*alerts.yml . && printf %s "$$KEY" > akin-key &&
        sed "s/127.0.0.1:6333/$$TARGETS/; s/# authorization:/authorization:/; s|/etc/prometheus/||"
        /etc/prometheus/prometheus.yml > prometheus.yml &&
        exec prometheus --config.file=prometheus.yml --storage.tsdb.path=/prometheus
    environment:
      TARGETS: akin:6333
      KEY: ${AKIN_READ_ONLY_KEY:-${AKIN_API_KEY:-none}}
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - series:/prometheus
    restart: unless-stopped

  bench:
    profiles: [benchmark]
    build:
      context: ..
      target: bench
    image: akin:bench
    network_mode: none

volumes:
  data:
  series:
