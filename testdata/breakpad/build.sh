#!/bin/sh
# Rebuilds one program in three layouts, with its symbol files. Needs gcc, python3, and lld and llvm 22.
set -eu
cd "$(dirname "$0")"
PATH=/usr/lib/llvm-22/bin:$PATH
trap 'rm -f walk.o rest.o' EXIT
gcc -O2 -fPIE -g -ffile-prefix-map="$PWD"=/opt/demo -c walk.c
gcc -O2 -fPIE -c rest.c

link() {
	name=$1
	shift
	gcc -nostdlib -Wl,--build-id=sha1 "$@" -o "$name" walk.o rest.o
	python3 tosym.py "$name"
}
link walk-bfd -pie -fuse-ld=bfd
link walk-lld -pie -fuse-ld=lld
link walk-fixed -no-pie -fuse-ld=bfd
