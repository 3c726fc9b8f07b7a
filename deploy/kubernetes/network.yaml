# Ingress believes X-Forwarded-For from the pod network, so only nginx may reach its port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: laneway-ingress
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: laneway-ingress }
  ingress:
    - from: [{ podSelector: { matchLabels: { app.kubernetes.io/name: laneway-nginx } } }]
      ports: [{ port: 18789 }]
    - ports: [{ port: 9464 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: laneway-redis
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: laneway-redis }
  ingress:
    - from:
        - podSelector: { matchLabels: { app.kubernetes.io/name: laneway-ingress } }
        - podSelector: { matchLabels: { app.kubernetes.io/name: laneway-worker } }
      ports: [{ port: 6379 }]
