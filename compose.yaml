# The hub with PostgreSQL, Redis and Jaeger, on this machine's loopback. docs/production.md has the steps.
services:
  hub:
    build: .
    ports: ["127.0.0.1:8000:8000"]
    env_file:
      - {path: .env, required: false}
    environment:
      DATABASE_URL: postgresql://hub:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres/hub
      HUB_ALLOWED_HOSTS: hub,${HUB_ALLOWED_HOSTS:-}
      # A proxy on this machine reaches the published port from the network's gateway.
      HUB_TRUSTED_PROXIES: ${HUB_TRUSTED_PROXIES:-${NETWORK_PREFIX:-172.30.80}.1}
      REDIS_URL: redis://redis:6379/0
      DJANGO_SECRET_KEY: ${DJANGO_SECRET_KEY:?set DJANGO_SECRET_KEY in .env}
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
    volumes: ["data:/data"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      jaeger: {condition: service_started}
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: hub
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hub]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
    restart: unless-stopped

  jaeger:
    image: jaegertracing/jaeger:2.15.0
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: ${NETWORK_PREFIX:-172.30.80}.0/24
          gateway: ${NETWORK_PREFIX:-172.30.80}.1

volumes:
  data:
  postgres:
