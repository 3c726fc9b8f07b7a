apiVersion: 1
providers:
  - name: Laneway
    type: file
    options: { path: /etc/grafana/dashboards }
