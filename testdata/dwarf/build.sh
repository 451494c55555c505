#!/bin/bash
# Rebuilds the fixtures: one folder for each form of debug info, with the program as "orchard" and
# what other tools say of it as "frames". A transformed program has the frames of its plain twin.
# Needs g++, aarch64-linux-gnu-gcc, binutils, clang-22, lld-22, llvm-22, rustc, dwz, elfutils, xz and python3.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=/opt/demo/orchard
rm -rf $work "$here/forms"
mkdir -p $work/forms
cp "$here"/{orchard.h,orchard.cc,main.cc,windfall.cc,graft.cc,press.rs} $work
cd $work

flags="-O2 -fno-exceptions -fno-rtti -ffunction-sections"
link="-Wl,--build-id,--gc-sections,-z,max-page-size=4096,-z,noseparate-code"
gcc="gcc $flags $link"
clang="clang-22 $flags $link -fuse-ld=lld -fdebug-info-for-profiling"
bare="-g -nostdlib -fPIE -pie -Wl,-e,main,--unresolved-symbols=ignore-all,-z,undefs"

expect() { python3 "$here/expect.py" "$2" "${disassembler:-objdump}" >"forms/$1/frames"; }
code() { llvm-objdump-22 -s -j .text "$1" | tail -n +4; }
# A long function that the linker dropped misleads llvm-symbolizer, so that is asked about the same
# code built with a short one.
build() {
  mkdir "forms/$1"
  "${@:2}" -DPADDING='"0"' ${sources:-orchard.cc main.cc} -o unpadded
  "${@:2}" -DPADDING='"64"' ${sources:-orchard.cc main.cc} -o "forms/$1/orchard"
  cmp <(code unpadded) <(code "forms/$1/orchard")
  expect "$1" unpadded
}
twin() { mkdir -p "forms/$1" && cp "forms/$2/orchard" "forms/$1" && echo "$2" >"forms/$1/twin"; }

for version in 2 3 4 5; do build gcc-$version $gcc -gdwarf-$version; done
for version in 2 4 5; do build clang-$version $clang -gdwarf-$version; done
build gcc-strict-2 $gcc -gdwarf-2 -gstrict-dwarf
build gcc-64bit $gcc -g -gdwarf64
build clang-64bit $clang -g -gdwarf64
build gcc-lto $gcc -g -flto
build clang-lto $clang -g -flto
build gcc-fixed $gcc -g -no-pie -fcf-protection -Wl,-z,ibtplt
build gcc-types $gcc -g -fdebug-types-section
build gcc-unoptimized $gcc -g -O0
build clang-bfd $clang -g -fuse-ld=bfd
build clang-4-bfd $clang -gdwarf-4 -fuse-ld=bfd
build clang-lines $clang -gline-tables-only
build clang-offsets $clang -g -mllvm -minimize-addr-in-v5=Form
sources=windfall.cc build gcc-gold gcc -O2 -g -fuse-ld=gold -Wl,--build-id,--gc-sections
sources=windfall.cc build clang-gold clang-22 -O2 -g -fuse-ld=gold -Wl,--build-id,--gc-sections
sources=graft.cc disassembler=llvm-objdump-22 build aarch64-gold aarch64-linux-gnu-gcc -xc -O2 -fno-ipa-icf -g -fuse-ld=gold -fpatchable-function-entry=2 -Wl,--build-id,-z,max-page-size=4096
sources=graft.cc build clang-folded $clang -g -Wl,--icf=all
llvm-objcopy-22 -N _Z5scioni unpadded && expect clang-folded unpadded # or it pairs that name with the other's lines

# Other machines. A library of empty functions stands in for libc.
cross() {
  echo 'void printf(){} void atoi(){} void abort(){} void __aeabi_unwind_cpp_pr0(){}' |
    clang-22 --target="$2" -w -fno-builtin -fuse-ld=lld -nostdlib -shared -fPIC -Wl,-soname,libc.so -xc - -o libc.so
  disassembler=$3 build "$1" $clang --target="$2" $bare libc.so
}
cross i386 i386-linux-gnu objdump
cross aarch64 aarch64-linux-gnu llvm-objdump-22
cross big-endian aarch64_be-linux-gnu llvm-objdump-22
cross big-endian-32 powerpc-linux-gnu true
cross arm armv7-linux-gnueabihf llvm-objdump-22
cross thumb thumbv7-linux-gnueabihf llvm-objdump-22

mkdir forms/rust
rustc -O -g -C panic=abort -C lto -C link-arg=-Wl,--build-id --crate-type cdylib press.rs -o forms/rust/orchard
expect rust forms/rust/orchard

for method in zlib zlib-gnu zstd; do
  twin $method gcc-5
  objcopy --compress-debug-sections=$method forms/$method/orchard
done
twin big-endian-32-zlib big-endian-32
llvm-objcopy-22 --compress-debug-sections=zlib forms/big-endian-32-zlib/orchard

shrink() { # dwz moves what two programs share to a third file
  twin "$1" "$2"
  cp "forms/$2/orchard" other
  dwz "${@:3}" -m "forms/$1/shared.debug" -M shared.debug "forms/$1/orchard" other
}
shrink dwz gcc-5
shrink dwz-4 gcc-4
shrink dwz-sup gcc-5 -5

split() { # NAME TWIN PACKER FOLDER COMPILER...: the objects are compiled into FOLDER
  mkdir "forms/$1"
  echo "$2" >"forms/$1/twin"
  for source in orchard main; do "${@:5}" -w -DPADDING='"64"' -gsplit-dwarf -c $source.cc -o "$4$source.o"; done
  "${@:5}" orchard.o main.o -o "forms/$1/orchard"
  if [ "$3" = none ]; then cp orchard.dwo main.dwo "forms/$1"; else $3 orchard.dwo main.dwo -o "forms/$1/orchard.dwp"; fi
  rm orchard.dwo main.dwo
}
for version in 4 5; do
  split gcc-dwo-$version gcc-$version none "" $gcc -gdwarf-$version
  split clang-dwo-$version clang-$version none "" $clang -gdwarf-$version
  split clang-dwp-$version clang-$version llvm-dwp-22 "" $clang -gdwarf-$version
done
split gcc-dwp-4 gcc-4 dwp "" $gcc -gdwarf-4
split gcc-dwp-5 gcc-5 llvm-dwp-22 "" $gcc -gdwarf-5
split gcc-dwo-absolute gcc-5 none $work/ $gcc -gdwarf-5

# gcc loses the names of inlined functions here.
mkdir forms/gcc-lto-dwo && echo gcc-lto >forms/gcc-lto-dwo/twin
$gcc -g -flto -gsplit-dwarf -DPADDING='"64"' orchard.cc main.cc -o orchard
cp orchard orchard.ltrans0.ltrans.dwo forms/gcc-lto-dwo

separate() {
  objcopy --only-keep-debug "forms/$1/orchard" "forms/$1/orchard.debug"
  objcopy --strip-all --add-gnu-debuglink="forms/$1/orchard.debug" "forms/$1/orchard"
}
twin link gcc-5 && separate link
twin link-lld clang-5 && separate link-lld
build link-no-id $gcc -g -Wl,--build-id=none && separate link-no-id
twin link-elfutils gcc-fixed && eu-strip -f forms/link-elfutils/orchard.debug forms/link-elfutils/orchard

# These have names and no lines.
twin symtab gcc-5 && objcopy --strip-debug forms/symtab/orchard
twin mini gcc-5
objcopy --only-keep-debug forms/symtab/orchard mini && xz mini
objcopy --strip-all --add-section .gnu_debugdata=mini.xz forms/mini/orchard

for form in gcc-5 clang-5; do
  llvm-nm-22 -S forms/$form/orchard | awk '/harvested|seasons/ { print $1, $2, $4 }' >forms/$form/variables
done

chmod -R a-x+X forms
mv forms "$here"
rm -rf $work
