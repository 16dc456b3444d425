apiVersion: apps/v1
kind: Deployment
metadata:
  name: memstream-ingest
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/component: ingest}
    spec:
      containers:
        - name: memstream
          args: [worker, ingest]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: memstream-refine
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: refine}
  template:
    metadata:
      labels: {app.kubernetes.io/component: refine}
    spec:
      containers:
        - name: memstream
          args: [worker, refine]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: memstream-tiering
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: tiering}
  template:
    metadata:
      labels: {app.kubernetes.io/component: tiering}
    spec:
      containers:
        - name: memstream
          args: [worker, tiering]
          resources:
            requests: {cpu: "250m", memory: 1Gi}
            limits: {memory: 2Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: memstream-dreaming
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: dreaming}
  template:
    metadata:
      labels: {app.kubernetes.io/component: dreaming}
    spec:
      containers:
        - name: memstream
          args: [worker, dreaming]
          resources:
            requests: {cpu: "250m", memory: 1Gi}
            limits: {memory: 2Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
