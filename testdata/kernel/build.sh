#!/bin/sh
# Rebuilds the kernel fixtures. Needs gcc, aarch64-linux-gnu-gcc, binutils, xz, and clang, lld and LLVM 22.
# A .frames file is what llvm-symbolizer says of every instruction; a .syms file is nm's list.
set -eu
cd "$(dirname "$0")"
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
flags="-O2 -g -ffreestanding -fno-pic -fno-stack-protector -fno-asynchronous-unwind-tables -fno-ident -ffile-prefix-map=$PWD=/opt/demo"
x86="gcc -mcmodel=kernel -fcf-protection=none -fno-toplevel-reorder"

frames() { # FILE SECTION...
	file=$1
	shift
	for section; do
		llvm-objdump-22 -d --no-show-raw-insn -j "$section" "$file"
	done | awk '$1 ~ /^[0-9a-f]+:$/ && !/nop|xchg|leal\t\(%esi|int3|udf|\.word/ { sub(":", "", $1); print "0x" $1 }' |
		llvm-symbolizer-22 --obj="$file" --addresses --basenames --pretty-print --output-style=GNU | sed 's/ (discriminator.*//'
}

kernel() { # OUTPUT RELEASE FLAG...
	out=$1 release=$2
	shift 2
	$x86 $flags -DRELEASE="\"$release\"" "$@" -c kernel.c -o "$tmp/kernel.o"
	# A relocatable kernel keeps its relocations, which must not be applied again.
	ld.lld-22 -T vmlinux.lds --build-id=sha1 --emit-relocs -n "$tmp/kernel.o" -o "$out"
	chmod -x "$out"
}

kernel vmlinux 6.1.0-demo
kernel rebuilt.vmlinux 6.1.0-demo -DPATCHED
kernel newer.vmlinux 6.1.0-demo2
nm -n vmlinux >vmlinux.syms
nm -n rebuilt.vmlinux >rebuilt.vmlinux.syms
frames vmlinux .text .init.text >vmlinux.frames

module() { # NAME RELEASE COMPILER...
	name=$1 release=$2
	shift 2
	"$@" $flags $extra -DRELEASE="\"$release\"" -c ring.c -o "$tmp/ring.o"
	"$@" $flags $extra -c sum.c -o "$tmp/sum.o"
	ld.lld-22 -r --build-id=sha1 "$tmp/ring.o" "$tmp/sum.o" -o "$name.ko"
	llvm-objcopy-22 --remove-section=.comment "$name.ko"
}

# Links a module as the kernel loads it: code in the file's order, and .init elsewhere.
loaded() { # NAME ADDRESS
	sections=$(llvm-readelf-22 -SW "$1.ko" | sed 's/^.*\] *//' | awk '$7 ~ /X/ && $1 !~ /^\.init/ { print $1 }')
	{
		echo "SECTIONS { . = $2;"
		for section in $sections; do
			[ "$section" = .plt ] && echo ". += 0x140;" || echo "$section : { *($section) }"
		done
		echo ".data : ALIGN(4096) { *(.data) } .init.text : ALIGN(0x10000) { *(.init.text) } schedule = .; /DISCARD/ : { *(.plt .eh_frame .ARM.exidx* .note.* .modinfo) } }"
	} >"$tmp/module.lds"
	ld.lld-22 -T "$tmp/module.lds" -e 0 "$1.ko" -o "$tmp/loaded"
	frames "$tmp/loaded" $(echo "$sections" | grep -v '^\.plt$') >"$1.frames"
	llvm-nm-22 -n "$tmp/loaded" | awk '$3 ~ /^(ring_|cleanup_|head)/ { print $0 "\t[ring_buf]" }' >"$1.syms"
}

extra=''
module x86_64 6.1.0-demo $x86
loaded x86_64 0xffffffffc0100000
module newer 6.1.0-demo2 $x86
module arm64 6.1.0-demo clang-22 --target=aarch64-linux-gnu
loaded arm64 0xffff800001200000
module arm 6.1.0-demo clang-22 --target=armv7a-linux-gnueabi
loaded arm 0xbf000000
extra='-gdwarf-4'
module i386 6.1.0-demo gcc -m32 -fcf-protection=none
loaded i386 0xf8000000
extra='-DPATCHED'
module rebuilt 6.1.0-demo $x86

# On arm64 the kernel grows .plt while it loads the module, which moves the code after it.
printf '.section .plt,"ax"\n.byte 0\n' | aarch64-linux-gnu-as -o "$tmp/plt.o"
aarch64-linux-gnu-gcc $flags -DRELEASE='"6.1.0-demo"' -c ring.c -o "$tmp/ring.o"
aarch64-linux-gnu-gcc $flags -ffunction-sections -c sum.c -o "$tmp/sum.o"
ld.lld-22 -r --build-id=sha1 "$tmp/ring.o" "$tmp/plt.o" "$tmp/sum.o" -o arm64-plt.ko
llvm-objcopy-22 --remove-section=.comment arm64-plt.ko
loaded arm64-plt 0xffff800001200000

# As distributions ship it: stripped and compressed, with a debug file whose sections are compressed.
objcopy --only-keep-debug --compress-debug-sections=zlib x86_64.ko x86_64.ko.debug
objcopy --strip-debug x86_64.ko stripped.ko
xz --check=crc32 -c stripped.ko >stripped.ko.xz
