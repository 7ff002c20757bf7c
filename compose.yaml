# The API, a worker and PostgreSQL. docs/deploying.md says how to start it.
name: prunery

x-prunery: &prunery
  build: .
  init: true
  restart: unless-stopped
  # Time for a worker to hand its job back.
  stop_grace_period: 30s
  volumes:
    - data:/data
  depends_on:
    database:
      condition: service_healthy

x-shared: &shared
  PRUNERY_STORAGE_URL: /data/files
  PRUNERY_DATABASE_URL: postgresql://prunery@database/prunery
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}

services:
  api:
    <<: *prunery
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    environment:
      <<: *shared
      PRUNERY_API_TOKEN: ${PRUNERY_API_TOKEN:?Set PRUNERY_API_TOKEN in .env}
    ports:
      - ${PRUNERY_PUBLISH:-127.0.0.1:8000}:8000

  worker:
    <<: *prunery
    command: [worker]
    environment: *shared
    # A worker has no port. GET /v1/workers shows its heartbeat.
    healthcheck:
      disable: true

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prunery
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prunery]
      interval: 5s
      retries: 20

volumes:
  data:
  database:
