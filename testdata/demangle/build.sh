#!/bin/sh
# Lists the names that compilers make of names.cc, microsoft.cc and names.rs. Needs g++, clang-22, llvm-22 and rustc.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export LC_ALL=C

names() { llvm-nm-22 --just-symbol-name "$@" | grep '^_[ZR]' | sort -u; }

g++ -std=c++20 -c names.cc -o "$work/gcc.o"
clang-22 -std=c++20 -c names.cc -o "$work/clang.o"
names "$work/gcc.o" "$work/clang.o" >cxx.txt

# Each line has a name, a tab, and llvm-cxxfilt's reading of it.
rustc --edition 2021 -C symbol-mangling-version=v0 --emit obj names.rs -o "$work/rust.o"
names "$work/rust.o" >"$work/rust.txt"
llvm-cxxfilt-22 <"$work/rust.txt" | paste "$work/rust.txt" - >rust.tsv

# The same for the functions of microsoft.cc, read as llvm-symbolizer does, and then in full.
for arch in x86_64 i386; do
	clang-22 -target $arch-pc-windows-msvc -std=c++20 -w -c microsoft.cc -o "$work/$arch.obj"
done
llvm-nm-22 "$work/x86_64.obj" "$work/i386.obj" | awk '$2 ~ /^[Tt]$/ && $3 ~ /^[?]/ && $3 !~ /^[?]dtor/ { print $3 }' | sort -u >"$work/microsoft.txt"
llvm-undname-22 <"$work/microsoft.txt" | awk 'NR % 3 == 2' >"$work/full.txt"
llvm-undname-22 --no-access-specifier --no-calling-convention --no-member-type --no-return-type <"$work/microsoft.txt" |
	grep . | paste - - "$work/full.txt" >microsoft.tsv
