#!/bin/bash
# Rebuilds the fixtures for how functions are named, and what objdump and nm say of them.
# Needs g++, binutils, binutils-powerpc64-linux-gnu, clang-22, lld-22, rustc and dwz.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=/opt/demo/cellar
rm -rf $work "$here/built"
mkdir -p $work/built
cp "$here"/{cellar.cc,still.rs,twins.c} $work
cd $work

small="-O2 -g -nostdlib -Wl,--build-id,-z,max-page-size=4096,-z,noseparate-code"
program="$small -fno-exceptions -Wl,-e,main cellar.cc"
g++ $program -o built/cellar
g++ $program -gdwarf-4 -fdebug-types-section -o built/cellar-types
g++ $program -flto -o built/cellar-lto
g++ $program -gsplit-dwarf -dumpdir ./ -o built/cellar-split
mv cellar.dwo built
cp built/cellar built/cellar-dwz
cp built/cellar other
dwz -m built/shared.debug -M shared.debug built/cellar-dwz other
rustc -O -g -C panic=abort -C lto --crate-type cdylib still.rs -o built/still.so

library="$small -shared -fPIC twins.c"
gcc $library -Wl,--hash-style=gnu -o built/twins-gcc.so
gcc $library -gdwarf-4 -Wl,--hash-style=sysv -o built/twins-gcc-4.so
clang-22 $library -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o built/twins-lld.so
for name in gcc gcc-4 lld; do # the address after each call
  objdump -d -j .text built/twins-$name.so |
    awk -F '[:\t]+' 'after && /^ / { print $1; after = 0 } $3 ~ /^call/ { after = 1 }' >built/twins-$name.returns
done

clang-22 --target=powerpc64-linux-gnu -O2 -fPIC -c twins.c
powerpc64-linux-gnu-ld -shared -z max-page-size=4096 --build-id twins.o -o built/ppc64.so
powerpc64-linux-gnu-nm --synthetic built/ppc64.so | awk '$3 ~ /^\.(sow|hoe|weed|rake)$/ { print $1, substr($3, 2) }' >built/ppc64.entries
powerpc64-linux-gnu-objcopy --only-keep-debug built/ppc64.so built/ppc64.debug
powerpc64-linux-gnu-strip built/ppc64.so -o built/ppc64-stripped.so

chmod -R a-x+X built
mv built "$here"
rm -rf $work
