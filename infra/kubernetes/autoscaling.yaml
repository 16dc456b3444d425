# KEDA scales the workers on the API's own gauges. Kafka's view of lag would do only for ingest:
# the other roles commit no offsets. A copy beyond the log's number of partitions has no work.
# AverageValue is a backlog per copy; Value is an age in seconds.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: memstream-api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: memstream-api}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: memstream-ingest
spec:
  scaleTargetRef: {name: memstream-ingest}
  minReplicaCount: 2
  maxReplicaCount: 16
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: sum(max by (source) (memstream_consumer_lag))
        threshold: "1000"
        ignoreNullValues: "false"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: memstream-refine
spec:
  scaleTargetRef: {name: memstream-refine}
  minReplicaCount: 1
  maxReplicaCount: 16
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(memstream_unrefined_memories)
        threshold: "5000"
        ignoreNullValues: "false"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: memstream-tiering
spec:
  scaleTargetRef: {name: memstream-tiering}
  minReplicaCount: 1
  maxReplicaCount: 4
  triggers:
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(memstream_tiering_overdue_seconds)
        threshold: "1800"
        ignoreNullValues: "false"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: memstream-dreaming
spec:
  scaleTargetRef: {name: memstream-dreaming}
  minReplicaCount: 1
  maxReplicaCount: 4
  triggers:
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(memstream_dream_backlog_age_seconds)
        threshold: "1800"
        ignoreNullValues: "false"
