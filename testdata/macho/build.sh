#!/bin/sh
# Rebuilds the Mach-O fixtures and what LLVM's tools say of them. Needs clang, lld and llvm 22.
set -eu
cd "$(dirname "$0")"
PATH=/usr/lib/llvm-22/bin:$PATH
here=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp shapes.c "$scratch"
cd "$scratch"

link() { # architecture, platform, version
	clang -target "$1-apple-$2$3" -O1 -gdwarf-5 -fdebug-compilation-dir=/opt/demo -c shapes.c -o "$1.o"
	ZERO_AR_DATE=1 ld64.lld -arch "$1" -platform_version "$2" "$3" "$3" -oso_prefix . -o "$1" "$1.o"
}
link x86_64 macos 11.0
link arm64 macos 11.0
link arm64_32 watchos 7.0
llvm-lipo -create x86_64 arm64 -output shapes
ln -s "$(command -v llvm-lipo)" lipo # the name that dsymutil runs it by
PATH=$scratch:$PATH dsymutil shapes
llvm-strip --discard-all x86_64 -o shapes-stripped
mv arm64_32 shapes-32

dwarf=shapes.dSYM/Contents/Resources/DWARF
mkdir -p "$here/$dwarf"
cp "$dwarf/shapes" "$here/$dwarf"
cp shapes shapes-stripped shapes-32 "$here"
cd "$here"
llvm-dwarfdump --uuid shapes shapes-32 >uuids.txt
for arch in x86_64 arm64; do
	llvm-nm --arch=$arch --numeric-sort --defined-only shapes >$arch.nm
done
llvm-nm --numeric-sort --defined-only shapes-32 >arm64_32.nm
