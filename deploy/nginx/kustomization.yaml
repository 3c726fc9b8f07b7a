# Lets deploy/kubernetes use the files that Compose uses.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: laneway-nginx
    files: [nginx.conf, site.conf, balance.conf, public.conf, private.conf]
