# For docker-compose.yml. infra/local-stack writes its own, with the same job and rules.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - "*.rules.yml"

scrape_configs:
  - job_name: memstream
    static_configs:
      - targets: ["api:8700"]
    # A service's name resolves to every copy of it, so scaled workers are all scraped.
    dns_sd_configs:
      - names: [ingest, refine, tiering, dreaming]
        type: A
        port: 8701
        refresh_interval: 10s
