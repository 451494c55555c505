#!/bin/sh
# Rebuilds these fixtures. Needs gcc, binutils, clang, lld and LLVM 22, and python3. Run it after testdata/kernel's.
set -eu
cd "$(dirname "$0")"
flags="-O2 -g -fno-optimize-sibling-calls -fno-ident -ffile-prefix-map=$PWD=/opt/demo -Wl,--build-id=sha1 -Wl,-z,noseparate-code"
library="-shared -fPIC -nostdlib -fno-semantic-interposition till.c"
mkdir -p x86_64 rebuilt arm64 thumb
gcc $flags -fcf-protection=none $library -o x86_64/libtill.so
gcc $flags -fcf-protection=none -DPATCHED $library -o rebuilt/libtill.so
gcc $flags -rdynamic shop.c -Lx86_64 -ltill -o x86_64/shop
gcc $flags -no-pie shop.c -Lx86_64 -ltill -o x86_64/shop-fixed
clang-22 $flags -fuse-ld=lld-22 --target=aarch64-linux-android $library -o arm64/libtill.so
clang-22 $flags -fuse-ld=lld-22 --target=armv7a-linux-androideabi -mthumb $library -o thumb/libtill.so
as statics.s -o first.o
as --defsym LONGER=1 statics.s -o second.o
ld.lld-22 -n -e 0 -Ttext=0xffffffff81000000 first.o second.o -o statics
rm first.o second.o
python3 logs.py
chmod -x statics ./*/*
