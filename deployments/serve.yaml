# serve deploy deployments/serve.yaml
#
# `args` takes the settings of the `serve` section. The token is not among them: give every node
# NAIM_TOKEN before `ray start`. Without it, the service answers on loopback only.
proxy_location: EveryNode
http_options:
  host: 0.0.0.0 # for the load balancer, where TLS ends
  port: 8000
  keep_alive_timeout_s: 90
logging_config:
  enable_access_log: false
applications:
  - name: naim
    route_prefix: /
    import_path: naim_ray.serve.app:build
    args:
      model: s3://my-bucket/runs/listings/model
      directions: s3://my-bucket/runs/listings/directions.json
      # examples: true # shows the training photos in runs/listings/examples to every caller
      state: s3://my-bucket/service
      roots: [s3://my-bucket/data, s3://my-bucket/runs]
      predictor: {min_replicas: 2, max_replicas: 8, cpus: 2, gpus: 0}
      decoder: {min_replicas: 0, max_replicas: 4, cpus: 2, gpus: 0.5, device: cuda}
      schedules:
        - name: weekly
          cron: 0 3 * * mon
          timezone: Europe/Berlin
          table: s3://my-bucket/data/listings/date=*/listings.parquet
          audit: {threshold: 0.02, filmstrips: false}
