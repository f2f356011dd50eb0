# docs/operations.md shows how to make the three secrets.
name: kiwi-fabric

x-node: &node
  build: .
  # Any further settings. Those below take precedence.
  env_file: [{ path: .env, required: false }]
  init: true
  restart: unless-stopped
  # Longer than KIWI_DRAIN_MS, so that running steps can finish.
  stop_grace_period: 45s
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-settings: &settings # The published port and the volume rely on these three.
  HOST: 0.0.0.0
  PORT: 8080
  KIWI_DATA_DIR: /data
  DATABASE_URL: postgres://kiwi:${POSTGRES_PASSWORD:?set it in .env, to letters and digits}@postgres/kiwi
  REDIS_URL: redis://redis
  KIWI_API_KEY: ${KIWI_API_KEY:?set it in .env}
  KIWI_SECRET_KEY: ${KIWI_SECRET_KEY:?set it in .env, to 32 characters or more}

services:
  api:
    <<: *node
    environment:
      <<: *settings
      KIWI_ROLE: api
    ports:
      - 127.0.0.1:${PORT:-8080}:8080
    volumes:
      - uploads:/data

  worker:
    <<: *node
    environment:
      <<: *settings
      KIWI_ROLE: worker
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: kiwi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, to letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that runs during the first initialisation listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kiwi]
      interval: 2s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    # Jobs are only hints, so Redis need keep nothing.
    command: [redis-server, --save, '']
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      start_period: 10s

volumes:
  uploads:
  postgres:
