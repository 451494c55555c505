# A replica that listens on loopback and writes what it has symbolized to a file. docs/fleet.md has the settings.
# SYMBOLS names a folder of binaries and debug files. Without it, this serves the demo in testdata.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 2560
  profsym:
    symbol_paths: ["${env:SYMBOLS:-../testdata/demo/symbols}"]
    # debuginfod_urls: [http://127.0.0.1:8002]
    cache_dir: cache
    memory_limit: 2GiB
    wait: 2s

exporters:
  file:
    path: profiles.jsonl

service:
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: 127.0.0.1
                port: 8888
  pipelines:
    profiles:
      receivers: [otlp]
      processors: [memory_limiter, profsym]
      exporters: [file]
