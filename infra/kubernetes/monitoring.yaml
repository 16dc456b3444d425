apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: memstream
spec:
  # The dashboard expects job="memstream".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: memstream}
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 15s}
