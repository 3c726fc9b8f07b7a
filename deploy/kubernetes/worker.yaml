apiVersion: apps/v1
kind: Deployment
metadata:
  name: laneway-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: laneway-worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: laneway-worker }
      annotations: { prometheus.io/port: "9465" }
    spec:
      terminationGracePeriodSeconds: 40 # worker.drainSeconds (20), and at least 15 s for the last sends
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: laneway-worker }
      containers:
        - name: laneway
          image: laneway
          args: [worker]
          ports:
            - { name: metrics, containerPort: 9465 }
          resources: # no CPU limit: a throttled worker renews its leases late
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: laneway-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: laneway-worker }
