# One durable Redis. For one with failover, see "Redis" in docs/deployment.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: laneway-redis
spec:
  serviceName: laneway-redis
  selector:
    matchLabels: { app.kubernetes.io/name: laneway-redis }
  template:
    metadata:
      labels: { app.kubernetes.io/name: laneway-redis }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:7.4-alpine
          command: [redis-server, /etc/laneway-redis/redis.conf, --dir, /data, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: laneway, key: REDIS_PASSWORD }
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            exec: { command: [sh, -c, redis-cli ping | grep -q PONG] }
            periodSeconds: 3
            timeoutSeconds: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources: # twice its maxmemory
            requests: { cpu: 500m, memory: 2Gi }
            limits: { memory: 2Gi }
          volumeMounts:
            - { name: config, mountPath: /etc/laneway-redis, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: config, configMap: { name: laneway-redis } }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: laneway-redis
spec:
  selector: { app.kubernetes.io/name: laneway-redis }
  ports: [{ name: redis, port: 6379, targetPort: redis }]
