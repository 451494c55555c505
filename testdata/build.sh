#!/bin/sh
# Rebuilds the fixtures of the named areas, or of all. Each area's build.sh says what it needs.
# testdata/bundle has none: it holds what earlier versions wrote, which must stay readable.
set -eu
cd "$(dirname "$0")"
[ $# -gt 0 ] || set -- */build.sh
for area; do
	echo "== ${area%/build.sh}"
	"./${area%/build.sh}/build.sh"
done
