# memstream as a cluster on one machine. It has no API keys and its passwords are public, so every
# published port is on loopback, and the only store with one is Kafka, which producers need.
# Scale a role with, for example, `--scale refine=3`.
name: memstream

x-environment: &environment
  MEMSTREAM_KAFKA: kafka:29092
  MEMSTREAM_MILVUS: http://milvus:19530
  MEMSTREAM_COLD: s3://memstream/cold
  MEMSTREAM_S3_ENDPOINT: http://s3:9000
  MEMSTREAM_METRICS_PORT: "8701"
  MEMSTREAM_ALLOW_NO_AUTH: "true"
  MEMSTREAM_ALLOWED_HOSTS: '["api"]'
  AWS_ACCESS_KEY_ID: &s3-user memstream
  AWS_SECRET_ACCESS_KEY: &s3-password memstream-secret
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-probe: &probe
  interval: 5s
  timeout: 15s
  retries: 12
  start_period: 2m

x-worker: &worker
  build:
    context: .
    dockerfile: infra/Dockerfile
  init: true
  restart: unless-stopped
  # A process gives itself 40 seconds to finish its writes.
  stop_grace_period: 1m
  environment: *environment
  volumes:
    - models:/home/memstream/.cache
  depends_on:
    kafka: {condition: service_healthy}
    milvus: {condition: service_healthy}
    s3: {condition: service_healthy}
  healthcheck:
    <<: *probe
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8701/readyz')"]

services:
  api:
    <<: *worker
    command: [serve, --port, "8700"]
    ports:
      - 127.0.0.1:8700:8700
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8700/readyz')"]

  ingest:
    <<: *worker
    command: [worker, ingest]

  refine:
    <<: *worker
    command: [worker, refine]

  tiering:
    <<: *worker
    command: [worker, tiering]

  dreaming:
    <<: *worker
    command: [worker, dreaming]

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    stop_grace_period: 1m
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,NETWORK://:29092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,NETWORK://kafka:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,NETWORK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: NETWORK
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: "1"
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *probe
      interval: 15s
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:29092", --list]

  etcd:
    image: quay.io/coreos/etcd:v3.5.18
    restart: unless-stopped
    command:
      - etcd
      - --data-dir=/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --auto-compaction-mode=revision
      - --auto-compaction-retention=1000
    volumes:
      - etcd:/etcd
    healthcheck:
      <<: *probe
      test: [CMD, etcdctl, endpoint, health]

  s3:
    build:
      context: infra/compose
      dockerfile: minio.Dockerfile
    # conda-forge has no build for Arm.
    platform: linux/amd64
    restart: unless-stopped
    command: [/old, server, /data, --address, ":9000"]
    environment:
      MINIO_ROOT_USER: *s3-user
      MINIO_ROOT_PASSWORD: *s3-password
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
      # Its default lets every web page in. No page has this origin.
      MINIO_API_CORS_ALLOW_ORIGIN: http://none.invalid
      # It always syncs an object's bytes. This also syncs the rename that gives them their name.
      MINIO_FS_OSYNC: "on"
      # How often it empties its trash of deleted objects, from five minutes after it starts.
      MINIO_API_DELETE_CLEANUP_INTERVAL: 5s
    volumes:
      - objects:/data
      - s3:/old:ro
    healthcheck:
      <<: *probe
      test: [CMD, curl, -fsS, "http://127.0.0.1:9000/minio/health/cluster"]

  milvus:
    image: milvusdb/milvus:v2.6.4
    restart: unless-stopped
    command: [milvus, run, standalone]
    stop_grace_period: 1m
    environment:
      ETCD_ENDPOINTS: etcd:2379
      MINIO_ADDRESS: s3:9000
      MINIO_ACCESS_KEY_ID: *s3-user
      MINIO_SECRET_ACCESS_KEY: *s3-password
      MQ_TYPE: woodpecker
      # On a bucket it syncs every 200 ms, and each write would wait for that.
      WOODPECKER_STORAGE_TYPE: local
      WOODPECKER_STORAGE_ROOTPATH: /var/lib/milvus/woodpecker
      # A search waits up to two of these for a write to show. The default is 200 ms.
      PROXY_TIMETICKINTERVAL: "20"
    volumes:
      - milvus:/var/lib/milvus
    depends_on:
      etcd: {condition: service_healthy}
      s3: {condition: service_healthy}
    healthcheck:
      <<: *probe
      test: [CMD, curl, -fsS, "http://127.0.0.1:9091/healthz"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./infra/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *probe
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:3000:3000
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./infra/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./infra/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *probe
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]

volumes:
  etcd:
  grafana:
  kafka:
  milvus:
  models:
  objects:
  prometheus:
  # Where 0.2.0 kept its objects. It is mounted only to see that they have been moved.
  s3:
