# ClawVM on one machine. From the repository's root:
#
#   for name in REDIS_PASSWORD ADMIN_TOKEN AGENT_TOKEN; do echo "$name=$(openssl rand -hex 20)"; done > deploy/.env
#   docker compose --file deploy/compose.yaml up --build
#
# The service is then on port 8080, Redis on 6379 and Jaeger on 16686, all on loopback only.
# To take a backup:
#
#   docker compose --file deploy/compose.yaml exec worker clawvm backup file:///var/lib/clawvm/backup --keep 7
name: clawvm

x-environment: &environment
  CLAWVM_URL: redis://:${REDIS_PASSWORD:?set it to letters and digits}@redis:6379
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  # Search by meaning, if these are set: see docs/remembering.md.
  CLAWVM_EMBEDDING_MODEL: ${EMBEDDING_MODEL:-}
  CLAWVM_EMBEDDING_URL: ${EMBEDDING_URL:-}
  CLAWVM_EMBEDDING_KEY: ${EMBEDDING_KEY:-}

x-clawvm: &clawvm
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  depends_on:
    redis: {condition: service_healthy}

services:
  server:
    <<: *clawvm
    # Streams get ten minutes to finish. It stops as soon as they have.
    stop_grace_period: 615s
    environment:
      <<: *environment
      OTEL_SERVICE_NAME: clawvm-server
      CLAWVM_TOKENS: >-
        [{"token": "${ADMIN_TOKEN:?set it to letters and digits}", "name": "admin", "namespace": "default", "role": "admin"},
        {"token": "${AGENT_TOKEN:?set it to letters and digits}", "name": "agent", "namespace": "default", "role": "agent"}]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s

  worker:
    <<: *clawvm
    command: [clawvm-worker]
    stop_grace_period: 45s
    volumes: ["archive:/var/lib/clawvm/archive", "backup:/var/lib/clawvm/backup"]
    environment:
      <<: *environment
      OTEL_SERVICE_NAME: clawvm-worker
      # The server has none, so it asks the worker to bring a session back.
      CLAWVM_ARCHIVE_URL: file:///var/lib/clawvm/archive
      CLAWVM_ARCHIVE_AFTER: ${ARCHIVE_AFTER:-24h}

  redis:
    image: redis:7.2-alpine
    command: >-
      redis-server --appendonly yes --appendfsync always --save ""
      --maxmemory 1200mb --maxmemory-policy noeviction --requirepass ${REDIS_PASSWORD}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    mem_limit: 2g
    restart: unless-stopped
    volumes: ["data:/data"]
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      start_period: 2m

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:4318:4318"]

volumes:
  data:
  archive:
  backup:
