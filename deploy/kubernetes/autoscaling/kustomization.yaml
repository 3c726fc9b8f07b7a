# Needs KEDA, and a Prometheus that scrapes ingress.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [workers.yaml]
patches:
  - target: { kind: Deployment, name: laneway-worker }
    patch: '[{"op": "remove", "path": "/spec/replicas"}]' # or each apply would undo the scaling
