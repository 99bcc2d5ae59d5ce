# deploy/cluster/make-secrets.sh
# AKIN_API_KEY=change-me docker compose -f deploy/cluster/compose.yaml up --build -d
#
# Two shards of two nodes, on 127.0.0.1:6333 to 6336. docs/cluster.md explains it.
name: akin-cluster

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-nats: &nats
  <<: *confined
  image: nats:2.15-alpine
  command: [--config, /etc/nats/nats.conf]
  configs:
    - {source: nats, target: /etc/nats/nats.conf}
  secrets:
    - {source: ca, target: /etc/nats/secrets/ca.pem}
    - {source: cert, target: /etc/nats/secrets/cert.pem}
    - {source: key, target: /etc/nats/secrets/key.pem}
    - {source: password-conf, target: /etc/nats/secrets/password.conf}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 1m

# The image's own health check passes once the node has caught up.
x-node: &node
  <<: *confined
  build: {context: ../.., target: cpu}
  image: akin:cpu
  secrets: [ca, password]
  tmpfs: [/tmp]
  stop_grace_period: 90s
  # A node starts with any two servers, so it does not wait for all three to be healthy.
  depends_on: [nats-1, nats-2, nats-3]

x-settings: &settings
  AKIN_API_KEY: ${AKIN_API_KEY:?give the key that clients will send}
  AKIN_READ_ONLY_KEY: ${AKIN_READ_ONLY_KEY:-}
  AKIN_ALLOWED_HOSTS: a1,a2,b1,b2
  AKIN_CLUSTER: tls://nats-1:4222,tls://nats-2:4222,tls://nats-3:4222
  AKIN_CLUSTER_CA: /run/secrets/ca
  AKIN_CLUSTER_USER: akin
  AKIN_CLUSTER_PASSWORD_FILE: /run/secrets/password
  AKIN_SHARDS: 2

services:
  nats-1: {<<: *nats, environment: {NAME: nats-1}, volumes: ["nats-1:/data"]}
  nats-2: {<<: *nats, environment: {NAME: nats-2}, volumes: ["nats-2:/data"]}
  nats-3: {<<: *nats, environment: {NAME: nats-3}, volumes: ["nats-3:/data"]}

  a1:
    <<: *node
    environment: {<<: *settings, AKIN_NODE: a1, AKIN_SHARD: 0}
    ports: ["127.0.0.1:6333:6333"]
    volumes: ["a1:/data"]
  a2:
    <<: *node
    environment: {<<: *settings, AKIN_NODE: a2, AKIN_SHARD: 0}
    ports: ["127.0.0.1:6334:6333"]
    volumes: ["a2:/data"]
  b1:
    <<: *node
    environment: {<<: *settings, AKIN_NODE: b1, AKIN_SHARD: 1}
    ports: ["127.0.0.1:6335:6333"]
    volumes: ["b1:/data"]
  b2:
    <<: *node
    environment: {<<: *settings, AKIN_NODE: b2, AKIN_SHARD: 1}
    ports: ["127.0.0.1:6336:6333"]
    volumes: ["b2:/data"]

  prometheus:
    profiles: [monitoring]
    extends: {file: ../compose.yaml, service: prometheus}
    environment:
      TARGETS: a1:6333, a2:6333, b1:6333, b2:6333

configs:
  nats: {file: nats.conf}

secrets:
  ca: {file: secrets/ca.pem}
  cert: {file: secrets/cert.pem}
  key: {file: secrets/key.pem}
  password: {file: secrets/password}
  password-conf: {file: secrets/password.conf}

volumes: {nats-1: {}, nats-2: {}, nats-3: {}, a1: {}, a2: {}, b1: {}, b2: {}, series: {}}
