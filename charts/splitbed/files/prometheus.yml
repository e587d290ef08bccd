global:
  evaluation_interval: 2s
  scrape_interval: 2s
rule_files:
- alerts.yml
scrape_configs:
- http_sd_configs:
  - refresh_interval: 2s
    url: http://RELEASE-controller:8000/targets
  job_name: splitbed
