# memstream on Kubernetes, against your own Kafka, Milvus and bucket. See docs/operate/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: memstream

resources:
  - api.yaml
  - workers.yaml
  - autoscaling.yaml
  - monitoring.yaml

labels:
  - pairs: {app.kubernetes.io/name: memstream}
    includeSelectors: true

patches:
  - path: pod.yaml
    target: {kind: Deployment}

images:
  - name: memstream
    newName: registry.example.com/memstream
    newTag: 0.3.0

# A change here renames the ConfigMap, which restarts the pods.
configMapGenerator:
  - name: memstream
    literals:
      - MEMSTREAM_KAFKA=kafka.kafka:9092
      - MEMSTREAM_KAFKA_PARTITIONS=16
      - MEMSTREAM_MILVUS=http://milvus.milvus:19530
      - MEMSTREAM_COLD=s3://your-bucket/memstream
      - MEMSTREAM_HOST=0.0.0.0
      - MEMSTREAM_PORT=8700
      - MEMSTREAM_METRICS_PORT=8700
      # A pod sees all of its node's cores, but asks for one.
      - MEMSTREAM_REFINE_THREADS=1
