# A team's server. Put POSTGRES_PASSWORD, VAIL_URL and the providers' keys in a file named .env beside this one.
x-vail: &vail
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgres://vail:${POSTGRES_PASSWORD:?set it in .env, in letters and digits}@postgres:5432/vail
    REDIS_URL: redis://redis:6379/0
  volumes: [data:/data]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *vail
    command: [vail, start, --host, 0.0.0.0, --no-browser, --no-worker]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s

  worker:
    <<: *vail
    command: [vail, worker]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: vail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, vail]
      interval: 5s

  # Redis only wakes workers, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
