apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: laneway
spec:
  jobLabel: app.kubernetes.io/name # laneway-ingress and laneway-worker, as the alerts expect
  selector:
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [laneway-ingress, laneway-worker] }
  podMetricsEndpoints: [{ port: metrics, interval: 10s }]
