# The components of otelcol-profsym, for the Collector's builder. Add your own, and run this in this folder:
#
#   go run go.opentelemetry.io/collector/cmd/builder@v0.166.0 --config manifest.yaml
#
# What it builds needs --feature-gates=service.profilesSupport.
dist:
  name: otelcol-custom
  output_path: ./dist

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver v0.165.1

processors:
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.166.0
  - gomod: github.com/profsym/profsym/collector v0.0.0
    name: profsymprocessor

exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.166.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter v0.165.1

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.72.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.72.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.72.0

# The processor uses the library's internal packages, so both come from one checkout. Paths count from output_path.
replaces:
  - github.com/profsym/profsym/collector => ..
  - github.com/profsym/profsym => ../..
