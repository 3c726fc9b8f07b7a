# Lets deploy/kubernetes use the files that Compose uses.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: laneway-redis
    files: [redis.conf, backup.sh, restore.sh]
