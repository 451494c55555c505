#!/bin/sh
# Lists the names that compilers make of names.cc and names.rs. Needs g++, clang-22, llvm-22 and rustc.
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
