# The full deployment. docs/deployment.md lists the variables to put in .env.
# Grafana pages people here, so there is no `notify` service: nobody is paged twice.
name: dgawatch

x-service: &service
  restart: unless-stopped
  logging:
    driver: local
    options: {max-size: 10m, max-file: "2"}

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 60s

x-settings: &settings
  DGAWATCH_KAFKA_SERVERS: kafka:9092
  DGAWATCH_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  DGAWATCH_POSTGRES_URL: postgresql://dgawatch:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/dgawatch
  DGAWATCH_PROMETHEUS_URL: http://prometheus:9090
  DGAWATCH_FLEET_FILE: /etc/dgawatch/fleet.toml
  DGAWATCH_OIDC_ISSUER: ${OIDC_ISSUER:-}
  DGAWATCH_TIMEZONE: ${TIMEZONE:-}

# `serve` needs these for its links and to say whether anyone is paged; `provision` for Grafana.
x-paging: &paging
  DGAWATCH_NOTIFY_URL: ${NOTIFY_URL:-}
  DGAWATCH_ESCALATE_URL: ${ESCALATE_URL:-}
  DGAWATCH_ROUTES: ${ROUTES:-}
  DGAWATCH_REMIND_MINUTES: ${REMIND_MINUTES:-}
  DGAWATCH_ESCALATE_MINUTES: ${ESCALATE_MINUTES:-}
  DGAWATCH_SMTP_URL: ${SMTP_URL:-}
  DGAWATCH_PUBLIC_URL: ${PUBLIC_URL:-}
  DGAWATCH_GRAFANA_URL: ${GRAFANA_URL:-}

x-fleet-file: &fleet-file
  type: bind
  source: ${FLEET_FILE:-/dev/null}
  target: /etc/dgawatch/fleet.toml
  read_only: true

x-dgawatch: &dgawatch
  <<: *service
  build: .
  init: true
  environment: *settings
  volumes: [*fleet-file, "data:/data"]
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
    postgres: {condition: service_healthy}

services:
  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:19092:19092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 30s
    # Setting one broker variable discards all of the image's defaults.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_LISTENER_NAME_HOST_PLAIN_SASL_JAAS_CONFIG: >-
        org.apache.kafka.common.security.plain.PlainLoginModule required
        user_dgawatch="${KAFKA_PASSWORD:?set it in .env}";
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_RETENTION_MINUTES: 5256000
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: 1000
    healthcheck:
      <<: *health
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server localhost:9092
      interval: 30s
      timeout: 20s

  redis:
    <<: *service
    image: redis:8.8.0-alpine
    command:
      - sh
      - -c
      - >-
        exec docker-entrypoint.sh redis-server --requirepass "$$REDISCLI_AUTH"
        --appendonly yes --appendfsync everysec --auto-aof-rewrite-min-size 512mb
        --maxmemory-policy noeviction --save ""
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *health
      test: redis-cli ping | grep PONG

  postgres:
    <<: *service
    image: postgres:18.6
    command: [postgres, --shared_buffers=512MB, --max_wal_size=2GB]
    shm_size: 256m
    environment:
      POSTGRES_USER: dgawatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *health
      test: pg_isready -h 127.0.0.1 -U dgawatch # Over TCP, which the first start's helper lacks.

  # A worker that stalls exits by itself, and is then restarted.
  worker:
    <<: *dgawatch
    command: [worker]
    deploy:
      replicas: ${WORKERS:-1}

  archive:
    <<: *dgawatch
    command: [archive]

  retrain:
    <<: *dgawatch
    command: [retrain, --schedule]

  poll:
    <<: *dgawatch
    command: [poll]
    profiles: [poll]

  serve:
    <<: *dgawatch
    command: [serve]
    environment:
      <<: [*settings, *paging]
      DGAWATCH_OIDC_CLIENT_ID: ${OIDC_CLIENT_ID:-}
      DGAWATCH_OIDC_CLIENT_SECRET: ${OIDC_CLIENT_SECRET:-}
      DGAWATCH_OIDC_NAME_CLAIM: ${OIDC_NAME_CLAIM:-}
      DGAWATCH_SERVE_HOST: 0.0.0.0 # Of the container. The machine sees only loopback, below.
    ports: ["127.0.0.1:18080:18080"]
    healthcheck:
      <<: *health
      test: python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:18080/health')"

  # Writes Prometheus's and Grafana's configuration, and creates Grafana's read-only role.
  provision:
    <<: *dgawatch
    restart: "no"
    command: [provision, /provisioning, --target, "serve:18080"]
    environment:
      <<: [*settings, *paging]
    volumes: [*fleet-file, "provisioning:/provisioning"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.2
    group_add: ["10001"] # The Dockerfile's group, which may read the token for /metrics.
    command:
      - --config.file=/provisioning/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=10GB
    volumes: ["prometheus:/prometheus", "provisioning:/provisioning:ro"]
    depends_on:
      provision: {condition: service_completed_successfully, restart: true}
    healthcheck:
      <<: *health
      test: wget -qO- http://127.0.0.1:9090/-/ready

  grafana:
    <<: *service
    image: grafana/grafana:12.4.11
    group_add: ["10001"] # The Dockerfile's group, which may read the provisioned passwords.
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_PATHS_PROVISIONING: /provisioning/grafana
      GF_PATHS_CONFIG: /provisioning/grafana/grafana.ini
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["grafana:/var/lib/grafana", "provisioning:/provisioning:ro"]
    depends_on:
      provision: {condition: service_completed_successfully, restart: true}
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: wget -qO- http://127.0.0.1:3000/api/health

volumes: {data: {}, grafana: {}, kafka: {}, postgres: {}, prometheus: {}, provisioning: {}, redis: {}}
