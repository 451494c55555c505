#!/bin/sh
# Records the profiles of main.go. Needs Go.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=/opt/demo/go-profiles
mkdir -p "$work"
trap 'rm -rf "$work"' EXIT
cd "$here"
go build -trimpath -o "$work/demo" main.go
"$work/demo"
