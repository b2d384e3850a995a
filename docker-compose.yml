# The whole loop on one machine, fed ten minutes of drifting payments: docker compose up --build
# Grafana is at http://localhost:3000, Prometheus at :9090, and Kafka at localhost:9092.

x-leafwatch: &leafwatch
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    LEAFWATCH_BOOTSTRAP: kafka:19092
    LEAFWATCH_PIPELINE: demo
    LEAFWATCH_BUDGET: "0.02"
    LEAFWATCH_WINDOW_SECONDS: "5"
    # Open to the other containers. These ports are not published.
    LEAFWATCH_HOST: 0.0.0.0
    LEAFWATCH_PORT: "9480"
    LEAFWATCH_LOG_FORMAT: json

x-agent: &agent
  <<: *leafwatch
  restart: on-failure
  depends_on:
    feeder: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as r; r.urlopen('http://127.0.0.1:9480/readyz', timeout=3)
    interval: 10s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      retries: 12

  # Creates the topics and the first model, then sends records and answers the queries.
  feeder:
    <<: *leafwatch
    command: [demo, --feed-only, --bootstrap, "kafka:19092", --pipeline, demo, --seconds, "600"]
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      test: [CMD, leafwatch, models, list]
      interval: 10s
      retries: 18

  classifier:
    <<: *agent
    command: [run, classifier]

  monitor:
    <<: *agent
    command: [run, monitor]

  sampler:
    <<: *agent
    command: [run, sampler]

  trainer:
    <<: *agent
    command: [run, trainer]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/compose.yml]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Viewing needs no account, and there is no administrator with a known password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/leafwatch.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]
