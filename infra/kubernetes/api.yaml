apiVersion: apps/v1
kind: Deployment
metadata:
  name: memstream-api
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      containers:
        - name: memstream
          args: [serve]
          env:
            - {name: MEMSTREAM_KEYS_FILE, value: /etc/memstream/keys.json}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          # Not /readyz, which would take every copy out of service when Milvus is down, though
          # writes need only Kafka.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # The Service goes on sending requests for a moment after the pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          volumeMounts:
            - {name: keys, mountPath: /etc/memstream, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: memstream-keys}
---
apiVersion: v1
kind: Service
metadata:
  name: memstream
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8700, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: memstream-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: api}
