#!/bin/sh
# Records the legacy profiles of churn.c. Needs gcc and Debian's libgoogle-perftools4 and libjemalloc-dev.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work="/opt/demo/pprof files" # a path with a space, on purpose
mkdir -p "$work"
trap 'rm -rf "$work"' EXIT
cp "$here/churn.c" "$work"
cd "$work"
gcc -O1 -g -fno-omit-frame-pointer -o churn churn.c

LD_PRELOAD=libprofiler.so.0 CPUPROFILE=cpu.prof ./churn
LD_PRELOAD=libtcmalloc.so.4 HEAPPROFILE=gperftools ./churn
LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true,prof_accum:true,prof_final:true,lg_prof_sample:16,prof_prefix:jemalloc ./churn
cp cpu.prof "$here/cpu.prof"
cp gperftools.0001.heap "$here/gperftools.heap"
cp jemalloc.*.heap "$here/jemalloc.heap"

# The totals by jemalloc's own tool, which undoes the sampling.
for type in alloc_objects alloc_space inuse_objects inuse_space; do
	printf '%s ' "$type"
	jeprof --text --show_bytes "--$type" churn jemalloc.*.heap 2>/dev/null | awk '/^Total:/ { print $2 }'
done >"$here/jemalloc.totals"
