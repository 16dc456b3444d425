# Copies every bucket, Milvus' too, from the SeaweedFS volume of 0.2.0 to MinIO's, and compares
# each object's bytes. It may be repeated. CHANGELOG.md gives the steps around it.
services:
  s3:
    entrypoint: [minio, server, /data, --address, ":9000"]
    command: !reset []

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    # As 0.2.0 ran it.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=9000
      - -s3.port.iceberg=0
    environment: &credentials
      AWS_ACCESS_KEY_ID: memstream
      AWS_SECRET_ACCESS_KEY: memstream-secret
    volumes:
      - s3:/data
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:9000/healthz"]
      interval: 5s
      start_period: 2m

  move:
    image: rclone/rclone:1.73.3
    entrypoint: [sh, -ec]
    command:
      - |
        rclone copy --verbose --stats-one-line --retries 10 --retries-sleep 5s old: new:
        rclone check --one-way --download old: new:
        echo "Every object was copied and checked."
    environment:
      <<: *credentials
      RCLONE_S3_ENV_AUTH: "true"
      RCLONE_CONFIG_OLD_TYPE: s3
      RCLONE_CONFIG_OLD_PROVIDER: SeaweedFS
      RCLONE_CONFIG_OLD_ENDPOINT: http://seaweedfs:9000
      RCLONE_CONFIG_NEW_TYPE: s3
      RCLONE_CONFIG_NEW_PROVIDER: Minio
      RCLONE_CONFIG_NEW_ENDPOINT: http://s3:9000
    depends_on:
      seaweedfs: {condition: service_healthy}
      s3: {condition: service_healthy}
