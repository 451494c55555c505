#!/bin/sh
# Records the captures again, and has perf script say what they hold.
# Needs gcc, perf and unshare, as root on x86-64.
set -eu
cd "$(dirname "$0")"
if [ "${1-}" != inside ]; then
	exec unshare --uts --mount sh ./build.sh inside
fi
here=$PWD
hostname demo
mount -t tmpfs demo /opt
mkdir /opt/demo
cp spin.c /opt/demo
cd /opt/demo
export HOME=/opt/demo
gcc -O1 -static -nostdlib -fno-pie -no-pie -fno-stack-protector -fno-omit-frame-pointer -Wl,--build-id,--eh-frame-hdr,-z,noseparate-code spin.c -o spin

record() { perf record -q -e cpu-clock:u -F 2000 --no-bpf-event "$@" ./spin; }
record -g -o file.data
record -g -o - >pipe.data
record -g -z -m 1 -o zstd.data
record -g --threads=cpu -o folder.data
record --call-graph dwarf,1024 -o dwarf.data
for name in file pipe zstd folder dwarf; do
	perf script -i $name.data --ns --no-inline -F comm,tid,time,period,ip,sym | awk '/^\t/ { $0 = $1 } 1' >$name.expected
done
perf script -i file.data >file.script

rm -rf "$here/folder.data"
chmod -R a+rX ./*.data
chmod -x spin
cp -r ./*.data ./*.expected file.script spin "$here"
