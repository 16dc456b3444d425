# What every Deployment shares.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      # Kubernetes would otherwise set MEMSTREAM_PORT, from the Service's name.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # A process gives itself 40 seconds to stop.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: memstream
          image: memstream
          envFrom:
            - configMapRef: {name: memstream}
            - secretRef: {name: memstream-credentials, optional: true}
          ports:
            - {name: http, containerPort: 8700}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          # Not /readyz: a process waits out an outage, and a restart would not end it.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /home/memstream/.cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: models, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
