#!/bin/sh
# Rebuilds the OTLP fixtures with the Collector's own encoders. Needs Go, binutils, zstd and LLVM 22.
# Run it after rebuilding ../demo, ../kernel or ../dwarf/forms/link-no-id.
#
# Each profiles.* is one of the file exporter's forms of the same two messages, and request.pb is the first alone.
# stacks is what llvm-symbolizer says of them.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
cp "$here/record.go" "$tmp"
cd "$tmp"
go mod init record
go get go.opentelemetry.io/collector/pdata/pprofile@v0.166.0
go build -o record record.go
cd "$here"
"$tmp/record"
