# For docker-compose.yml. A service's name gives the address of each of its copies.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: leafwatch
    dns_sd_configs:
      - names: [classifier, monitor, sampler, trainer]
        type: A
        port: 9480
        refresh_interval: 5s
