# For agents on this machine. Add a target for each further `leafwatch run`: 9481, 9482, ...
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: leafwatch
    static_configs:
      - targets: ["127.0.0.1:9480"]
