# A pool, its brokers and its databases on one machine. docs/deploying.md has the commands.
name: topology

x-topology: &topology
  image: topology-streams
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 60s # A drain takes up to 30 s.
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

# Topologies write ${POSTGRES_PASSWORD} and ${BROKER_PASSWORD} in their URLs.
x-secrets: &secrets
  TOPOLOGY_TOKEN: ${TOPOLOGY_TOKEN:?Set it to 20 or more random characters}
  POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to a new password}
  BROKER_PASSWORD: ${BROKER_PASSWORD:?Set it to a new password}

services:
  pool:
    <<: *topology
    command:
      - pool
      - --host=0.0.0.0
      - --port=6627
      - --workers=0
      - --state=postgresql://topology:$${POSTGRES_PASSWORD}@postgres/topology?sslmode=disable
    environment: *secrets
    ports: ["127.0.0.1:6627:6627"]
    volumes: ["pool:/var/lib/topology"]
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *topology
    command: [worker, "--pool=https://pool:6627", --workers=2]
    environment: *secrets
    deploy:
      replicas: 2
      resources:
        limits: {memory: 2g}
    depends_on: [pool]

  # IoT Hub to Cassandra. It is a pool of its own.
  tables:
    <<: *topology
    profiles: [tables]
    command: [tables, /etc/topology/tables.conf, --host=0.0.0.0, --port=9000]
    environment:
      TOPOLOGY_TOKEN: ${TOPOLOGY_TOKEN}
      IOTHUB_EVENTHUB_ENDPOINT: ${IOTHUB_EVENTHUB_ENDPOINT:-}
      IOTHUB_EVENTHUB_NAME: ${IOTHUB_EVENTHUB_NAME:-}
      IOTHUB_ACCESS_POLICY: ${IOTHUB_ACCESS_POLICY:-}
      IOTHUB_ACCESS_KEY: ${IOTHUB_ACCESS_KEY:-}
      CASSANDRA_CLUSTER: cassandra?tls=off
    ports: ["127.0.0.1:9000:9000"]
    volumes:
      - tables:/var/lib/topology
      - ../examples/iothub.conf:/etc/topology/tables.conf:ro
    depends_on:
      cassandra: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: topology
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=topology]
      interval: 2s
      retries: 30

  # Cassandra and Kafka ask for no password, so they publish no port.
  cassandra:
    image: cassandra:5.0
    profiles: [tables]
    restart: unless-stopped
    environment:
      MAX_HEAP_SIZE: 1G
    volumes: ["cassandra:/var/lib/cassandra"]
    healthcheck:
      test: [CMD, cqlsh, --execute=DESCRIBE KEYSPACES]
      interval: 10s
      retries: 30

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    environment:
      BROKER_PASSWORD: ${BROKER_PASSWORD}
    command:
      - sh
      - -ec
      - |
        rm -f /tmp/passwords
        (umask 077; printf 'topology:%s\n' "$$BROKER_PASSWORD" >/tmp/passwords)
        mosquitto_passwd -U /tmp/passwords
        chown mosquitto:mosquitto /tmp/passwords
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - mosquitto:/mosquitto/data
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro

  rabbitmq:
    image: rabbitmq:4
    hostname: rabbitmq # Its data is kept under this name.
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: topology
      RABBITMQ_DEFAULT_PASS: ${BROKER_PASSWORD}
    ports: ["127.0.0.1:5672:5672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]

volumes:
  cassandra:
  kafka:
  mosquitto:
  pool:
  postgres:
  rabbitmq:
  tables:
