# cp .env.example .env, fill it in, then: docker compose up -d --build. See docs/deployment.md.
name: laneway

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "5" }

x-laneway: &laneway
  <<: *service
  build: { context: ., dockerfile: deploy/Dockerfile }
  env_file: .env
  environment:
    LANEWAY_TOKEN: ${LANEWAY_TOKEN:?Set it in .env, as .env.example says}
    REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env, as .env.example says}@redis:6379
    GRAFANA_PASSWORD: "" # in .env, but none of an agent's business
  volumes: ["./deploy/config:/etc/laneway:ro"]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  networks: [default, store]
  depends_on:
    redis: { condition: service_healthy }
  deploy: { replicas: 2 }

services:
  nginx:
    <<: *service
    image: nginx:1.30-alpine
    entrypoint: [nginx, -e, stderr, -p, /tmp, -c, /etc/laneway-nginx/nginx.conf]
    user: "101:101"
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    volumes: ["./deploy/nginx:/etc/laneway-nginx:ro"]
    ports:
      - "${WEBHOOK_PORT:-8080}:8080"
      - "${CONSOLE_PORT:-127.0.0.1:18789}:8081"
    stop_grace_period: 20s
    depends_on: [ingress]

  ingress:
    <<: *laneway
    command: [ingress]
    stop_grace_period: 20s # requests in flight get 10 s

  worker:
    <<: *laneway
    command: [worker]
    stop_grace_period: 40s # worker.drainSeconds (20), and at least 15 s for the last sends

  redis:
    <<: *service
    image: redis:7.4-alpine
    command: [redis-server, /etc/laneway-redis/redis.conf, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["./deploy/redis:/etc/laneway-redis:ro", "redis:/data"]
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m # loading a large append-only file
    stop_grace_period: 30s

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["${PROMETHEUS_PORT:-127.0.0.1:9090}:9090"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set it in .env, as .env.example says}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/laneway.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["${GRAFANA_PORT:-127.0.0.1:3000}:3000"]
    depends_on: [prometheus]

networks:
  store: { internal: true }

volumes:
  redis:
  prometheus:
  grafana:
