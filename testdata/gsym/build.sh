#!/bin/sh
# Rebuilds the GSYM fixtures, and llvm-symbolizer's reading of the DWARF that they are made of. Needs clang, lld and llvm 22.
set -eu
cd "$(dirname "$0")"
PATH=/usr/lib/llvm-22/bin:$PATH
here=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp ../windows/ledger.cc ../windows/ledger.h ../windows/fees.inc "$scratch"
cd "$scratch"

for arch in s390x x86_64; do
	clang -target $arch-linux-gnu -O2 -g -fPIE -fno-vectorize -fno-unroll-loops -fno-exceptions -DSEED=1 -fdebug-compilation-dir=/opt/demo -c ledger.cc
	ld.lld -pie --build-id=sha1 -e settle ledger.o -o whole
	mkdir -p "$here/$arch"
	llvm-gsymutil --quiet --convert whole -o "$here/$arch/ledger.gsym"
	llvm-strip whole -o "$here/$arch/ledger"
	# Lines of an address and then, innermost first, FUNCTION@FILE:LINE.
	llvm-objdump -d --no-show-raw-insn whole | awk '/^ *[0-9a-f]+: / && $2 != "int3" && $2 !~ /^(nop|trap)/ { print "0x" substr($1, 1, length($1) - 1) }' |
		llvm-symbolizer --obj=whole --no-demangle --addresses --output-style=GNU |
		awk '/^0x/ { printf "%s%s", end, $0; end = "\n"; next } { name = $0; getline; printf "\t%s@%s", name, $1 } END { print "" }' >"$here/$arch/expected.tsv"
done
rm -rf "$here/segments"
mkdir "$here/segments"
llvm-gsymutil --quiet --convert whole --segment-size 400 -o "$here/segments/ledger.gsym"
