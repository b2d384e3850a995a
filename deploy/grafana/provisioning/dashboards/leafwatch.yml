apiVersion: 1
providers:
  - name: leafwatch
    type: file
    options:
      path: /etc/grafana/dashboards
