global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

# To be notified, name your Alertmanager:
# alerting:
#   alertmanagers: [{ static_configs: [{ targets: ["alertmanager:9093"] }] }]

# Docker's DNS lists every running replica of a service.
scrape_configs:
  - job_name: laneway-ingress
    dns_sd_configs: [{ names: [ingress], type: A, port: 9464, refresh_interval: 10s }]
  - job_name: laneway-worker
    dns_sd_configs: [{ names: [worker], type: A, port: 9465, refresh_interval: 10s }]
