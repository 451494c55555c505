#!/bin/sh
# Rebuilds the programs and their samples.
# Needs gcc, gcc-aarch64-linux-gnu, clang-22, lld-22, llvm-22, qemu-user and python3, on x86-64.
set -eu
cd "$(dirname "$0")"
trap 'rm -f libimported.so' EXIT

# build ARCH NAME COMPILER [FLAG...]
build() {
	arch=$1 name=$1-$2
	shift 2
	echo 'int imported(int n) { return n; }' | "$@" -nostdlib -shared -xc - -o libimported.so
	"$@" -O2 -nostdlib -fno-pie -no-pie -fno-stack-protector -ffile-prefix-map="$PWD"=/opt/demo \
		-Wl,--no-dynamic-linker,-z,lazy,-z,norelro,-z,noseparate-code,-z,max-page-size=4096 \
		start.S walk.c -L. -limported -o "$name"
	python3 record.py "$arch" "$name"
	chmod -x "$name"
}

for arch in x86_64 aarch64; do
	gcc=$arch-linux-gnu-gcc
	clang="clang-22 --target=$arch-linux-gnu -fuse-ld=lld -Wno-unused-command-line-argument"
	bare="-fno-asynchronous-unwind-tables -fno-unwind-tables"
	build $arch gcc $gcc
	build $arch no-header $gcc -Wl,--no-eh-frame-hdr
	build $arch frame-pointers $gcc $bare -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
	build $arch lld $clang
	build $arch debug-frame $gcc $bare -g -DDEBUG_FRAME
	llvm-objcopy-22 --only-keep-debug --compress-debug-sections=zlib $arch-debug-frame $arch-debug-frame.debug
	llvm-objcopy-22 --strip-all $arch-debug-frame
done
build aarch64 signed aarch64-linux-gnu-gcc -mbranch-protection=pac-ret+leaf+bti
build aarch64 signed-b-key $clang -mbranch-protection=pac-ret+b-key -march=armv8.3-a

for name in leaves-x86_64 links-ppc64le; do
	clang-22 --target="${name#*-}-linux-gnu" -fuse-ld=lld -nostdlib -static -Wl,-z,max-page-size=4096 $name.S -o $name
	llvm-objcopy-22 --remove-section=.comment $name
	chmod -x $name
done
