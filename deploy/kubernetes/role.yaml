# What the pods of ingress and of the workers have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: both-roles
spec:
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      annotations: { prometheus.io/scrape: "true" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: laneway
          envFrom: [{ secretRef: { name: laneway } }]
          env:
            - { name: REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@laneway-redis:6379" }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          # Alive means that the event loop answers. It does not ask Redis, whose outage no restart cures.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - { name: config, mountPath: /etc/laneway, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: laneway-config } }
        - { name: tmp, emptyDir: {} }
