# docs/deployment.md explains the .env file that this needs.
name: pairlab

x-pairlab: &pairlab
  build: { context: .., dockerfile: docker/Dockerfile, target: web }
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  volumes: [data:/data]
  environment:
    PAIRLAB_PUBLIC_URL: https://${DOMAIN:?Set DOMAIN in docker/.env}
    PAIRLAB_LOCAL_URL: http://web:8000
    PAIRLAB_SECRET_KEY: ${SECRET_KEY:?Set SECRET_KEY in docker/.env}
    PAIRLAB_DATABASE_URL: postgres://pairlab:${DATABASE_PASSWORD:?Set DATABASE_PASSWORD in docker/.env}@postgres/pairlab
    PAIRLAB_REDIS_URL: redis://:${REDIS_PASSWORD:?Set REDIS_PASSWORD in docker/.env}@redis/0
    PAIRLAB_BENCHMARKS:
    PAIRLAB_S3_BUCKET:
    PAIRLAB_S3_ENDPOINT:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_DEFAULT_REGION:
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-check: &check { interval: 60s, timeout: 40s, start_period: 60s }

x-scoring: &scoring
  <<: *pairlab
  command: [pairlab, serve, --only, scoring]
  healthcheck: { <<: *check, test: [CMD, pairlab, doctor, --only, scoring] }

services:
  migrate:
    <<: *pairlab
    command: [pairlab, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *pairlab
    command: [pairlab, serve, --only, web, --host, 0.0.0.0, --port, "8000"]
    ulimits: { nofile: 65536 }
    healthcheck: { <<: *check, test: [CMD, pairlab, doctor, --only, web] }

  worker:
    <<: *pairlab
    command: [pairlab, serve, --only, worker]
    healthcheck: { <<: *check, test: [CMD, pairlab, doctor, --only, sweep] }

  scheduler:
    <<: *pairlab
    command: [pairlab, serve, --only, scheduler]
    healthcheck: { <<: *check, test: [CMD, pairlab, doctor, --only, sweep] }

  scoring:
    <<: *scoring
    profiles: [cpu]
    build: { context: .., dockerfile: docker/Dockerfile, target: scoring }

  scoring-gpu:
    <<: *scoring
    profiles: [gpu]
    build: { context: .., dockerfile: docker/Dockerfile, target: scoring, args: { DEVICE: cuda } }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    shm_size: 256m
    environment: { POSTGRES_USER: pairlab, POSTGRES_PASSWORD: "${DATABASE_PASSWORD}" }
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: { test: [CMD, pg_isready, --host, 127.0.0.1, --username, pairlab], interval: 5s, retries: 20 }

  # It keeps nothing on disk: messages only wake workers, and the work itself is in PostgreSQL.
  redis:
    image: redis:7-bookworm
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment: { REDISCLI_AUTH: "${REDIS_PASSWORD}" }
    healthcheck: { test: [CMD-SHELL, redis-cli ping | grep PONG], interval: 5s, retries: 20 }

  https:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment: { DOMAIN: "${DOMAIN}", UPSTREAM: "web:8000" }
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]
    depends_on: [web]
    healthcheck: { test: [CMD, nc, -z, 127.0.0.1, "443"], interval: 30s }

volumes:
  data:
  postgres:
  certificates:
