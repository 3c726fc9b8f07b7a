# Needs a Secret called `laneway`, and an image that the cluster can pull. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: laneway
resources: [../config, ../nginx, ../redis, nginx.yaml, ingress.yaml, worker.yaml, redis.yaml, network.yaml]
labels:
  - pairs: { app.kubernetes.io/part-of: laneway }
    includeTemplates: true
configMapGenerator:
  - name: laneway-nginx
    behavior: merge
    files: [site.conf]
patches:
  - path: role.yaml
    target: { kind: Deployment, name: laneway-(ingress|worker) }
