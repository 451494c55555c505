#!/bin/sh
# Needs gcc, binutils, clang-22, lld-22 and llvm-22. Beside each program are the addresses to which its
# calls return, by llvm-objdump, with the function of each call.
set -eu
cd "$(dirname "$0")"
flags="-O1 -nostdlib -fno-asynchronous-unwind-tables -ffile-prefix-map=$PWD=/opt/demo -Wl,-z,max-page-size=16,-z,noseparate-code,-z,norelro"
returns() {
	llvm-objdump-22 -d --no-show-raw-insn "$1" | awk '
		/^ *[0-9a-f]+:/ && called { sub(":", "", $1); print $1, called; called = "" }
		/^[0-9a-f]+ <.*>:$/ { function_name = substr($2, 2, length($2) - 3) }
		$2 == "blr" && NF == 3 || $2 ~ /^(call[lq]?|bl|blx|jal|jalr|bctrl|brasl|basr)$/ { called = function_name }' >"$1.returns"
}
for release in 1 2; do
	gcc -DRELEASE=$release -g -static $flags -Wl,--build-id shop.c -o shop-$release
	returns shop-$release
	objcopy --only-keep-debug shop-$release shop-$release.debug
	gcc -DRELEASE=$release -DSTATEMENTS -g -static $flags -O0 -Wl,--build-id shop.c -o plain-$release
	returns plain-$release
	objcopy --only-keep-debug plain-$release plain-$release.debug
	rm plain-$release
done
llvm-objdump-22 -d --no-show-raw-insn shop-1 | awk '/^ *[0-9a-f]+:/ { sub(":", "", $1); print $1 }' >shop-1.instructions
for target in i386 aarch64 armv7 thumbv7 riscv64 powerpc64le s390x; do
	abi= mode=
	case $target in arm*) abi=eabi ;; thumb*) abi=eabi mode=-mthumb ;; esac
	clang-22 --target=$target-linux-gnu$abi $mode -fuse-ld=lld -DRELEASE=1 -g -static $flags -Wl,--build-id=none shop.c -o $target
	[ $target != aarch64 ] || llvm-objcopy-22 --only-keep-debug $target $target.debug
	llvm-objcopy-22 --strip-debug --remove-section=.comment $target
	returns $target
done
chmod -x shop-* plain-* i386 aarch64* armv7 thumbv7 riscv64 powerpc64le s390x
