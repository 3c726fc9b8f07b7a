apiVersion: apps/v1
kind: Deployment
metadata:
  name: laneway-ingress
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: laneway-ingress }
  template:
    metadata:
      labels: { app.kubernetes.io/name: laneway-ingress }
      annotations: { prometheus.io/port: "9464" }
    spec:
      terminationGracePeriodSeconds: 30 # the pause below, then 10 s for requests in flight
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: laneway-ingress }
      containers:
        - name: laneway
          image: laneway
          args: [ingress]
          ports:
            - { name: http, containerPort: 18789 }
            - { name: metrics, containerPort: 9464 }
          lifecycle:
            preStop: # goes on serving until the Service has stopped sending
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 512Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: laneway-ingress
spec:
  selector: { app.kubernetes.io/name: laneway-ingress }
  ports: [{ name: http, port: 18789, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: laneway-ingress
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: laneway-ingress }
