apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: laneway-worker
spec:
  scaleTargetRef: { name: laneway-worker }
  minReplicaCount: 2 # never 0: workers also run heartbeats, retention and parked deliveries
  maxReplicaCount: 10
  triggers:
    # The backlog that workers can cure: turns that hold a lane's slot, whether they run or are still unclaimed.
    # Sessions that wait for a full lane are left out, since only a larger lane starts them.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: sum(max by (lane) (laneway_fleet_lane_running{namespace="laneway"}))
        threshold: "300" # for each worker, of its 500 slots
        ignoreNullValues: "false" # without Redis or Prometheus, keep the workers that there are
    # Quick turns can fill a core with few slots.
    - type: cpu
      metricType: AverageValue
      metadata: { value: 700m }
