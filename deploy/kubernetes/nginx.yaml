# Keeps webhooks apart from the console and the API, whichever load balancer stands in front.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: laneway-nginx
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: laneway-nginx }
  template:
    metadata:
      labels: { app.kubernetes.io/name: laneway-nginx }
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        runAsGroup: 101
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: laneway-nginx }
      containers:
        - name: nginx
          image: nginx:1.30-alpine
          command: [nginx, -e, stderr, -p, /tmp, -c, /etc/laneway-nginx/nginx.conf]
          ports:
            - { name: public, containerPort: 8080 }
            - { name: private, containerPort: 8081 }
          readinessProbe:
            tcpSocket: { port: public }
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 256Mi }
          volumeMounts:
            - { name: config, mountPath: /etc/laneway-nginx, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: laneway-nginx } }
        - { name: tmp, emptyDir: {} }
---
# Point your Ingress or Gateway at this Service, and at no other.
apiVersion: v1
kind: Service
metadata:
  name: laneway-webhooks
spec:
  selector: { app.kubernetes.io/name: laneway-nginx }
  ports: [{ name: http, port: 80, targetPort: public }]
---
apiVersion: v1
kind: Service
metadata:
  name: laneway-console
spec:
  selector: { app.kubernetes.io/name: laneway-nginx }
  ports: [{ name: http, port: 18789, targetPort: private }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: laneway-nginx
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: laneway-nginx }
