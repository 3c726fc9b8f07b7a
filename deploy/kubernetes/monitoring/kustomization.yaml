# For the Prometheus Operator. A plain Prometheus can go by the pods' prometheus.io annotations.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [podmonitor.yaml]
