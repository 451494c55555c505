#!/bin/sh
# Records the demo again. Needs x86-64 Linux, root, perf, clang, lld and LLVM 22, and python3.
#
# perf.data is the capture, and pipe.data a short one in perf's form for pipes. raytrace is the stripped
# program, and symbols/ has its debug file. NAME.folded is what perf script and llvm-symbolizer say of NAME.data.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=/opt/demo/raytrace
rm -rf $work
mkdir -p $work "$here/symbols"
trap 'rm -rf $work' EXIT
cp "$here/raytrace.cc" $work
cd $work

clang++-22 -O2 -g -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-math-errno -fno-exceptions -fno-slp-vectorize \
	-static -nostdlib -fuse-ld=lld -Wl,--build-id=sha1 raytrace.cc -o raytrace
llvm-objcopy-22 --only-keep-debug raytrace "$here/symbols/raytrace.debug"
llvm-strip-22 raytrace
cp raytrace "$here"
chmod -x "$here/raytrace" "$here/symbols/raytrace.debug"

record() { unshare --uts sh -c 'hostname demo && exec perf record -q -N -g -e cpu-clock:u "$@" ./raytrace' sh "$@"; }
record -F 999 -o perf.data
record -F 99 --buildid-mmap -o - >pipe.data

for name in perf pipe; do
	install -m 644 $name.data "$here"
	perf script -i $name.data -F comm,ip | python3 -c '
import collections, json, subprocess, sys

def functions(address):
    answer = subprocess.check_output(["llvm-symbolizer-22", "--output-style=JSON", "--no-demangle", "--obj", sys.argv[1], hex(address)])
    return [frame["FunctionName"] for frame in json.loads(answer)[0]["Symbol"]]

# perf script prints file offsets.
segments = subprocess.check_output(["llvm-readelf-22", "-lW", "raytrace"], text=True).splitlines()
offset, address = next(line.split()[1:3] for line in segments if "LOAD" in line and " R E " in line)
bias = int(address, 16) - int(offset, 16)
known, stacks = {}, collections.Counter()
for sample in sys.stdin.read().strip().split("\n\n"):
    comm, *offsets = [line.split()[0] for line in sample.strip().splitlines()]
    names = []
    for depth, offset in enumerate(offsets):
        address = int(offset, 16) + bias - (depth > 0)
        if address not in known:
            known[address] = functions(address)
        names += known[address]
    stacks[";".join([comm] + names[::-1])] += 1
for stack in sorted(stacks):
    print(stack, stacks[stack])
' "$here/symbols/raytrace.debug" >"$here/$name.folded"
done
