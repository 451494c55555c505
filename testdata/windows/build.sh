#!/bin/sh
# Rebuilds the Windows fixtures. Needs gcab, and clang, lld and llvm 22.
#
# Each object has both CodeView and DWARF, so that llvm-symbolizer's reading of the DWARF says what is expected of the PDB.
set -eu
cd "$(dirname "$0")"
PATH=/usr/lib/llvm-22/bin:$PATH
here=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp ledger.cc ledger.h fees.inc "$scratch"
cd "$scratch"

compile() { # architecture, seed, flags
	target=$1 seed=$2
	shift 2
	clang -target "$target-pc-windows-msvc" -O2 -fno-vectorize -fno-unroll-loops -fno-exceptions -DSEED="$seed" \
		-fdebug-compilation-dir='C:\demo' -gno-codeview-command-line "$@" -c ledger.cc -o ledger.obj
}
link() { # flags
	lld-link /dll /noentry /nodefaultlib /noimplib /brepro /pdbsourcepath:'C:\demo' /pdbaltpath:'C:\demo\out\ledger.pdb' "$@" ledger.obj
}
keep() { # folder, files
	folder=$1
	shift
	mkdir -p "$here/$folder"
	cp "$@" "$here/$folder"
}
# Lines of an address and then, innermost first, FUNCTION@FILE:LINE.
expect() { # file with DWARF
	llvm-objdump -d --no-show-raw-insn "$1" | awk '/^ *[0-9a-f]+: / && $2 != "int3" && $2 !~ /^nop/ { print "0x" substr($1, 1, length($1) - 1) }' |
		llvm-symbolizer --obj="$1" --functions=short --basenames --addresses --output-style=GNU |
		awk '/^0x/ { printf "%s%s", end, $0; end = "\n"; next } { name = $0; getline; printf "\t%s@%s", name, $1 } END { print "" }' >expected.tsv
}

for arch in x86_64 i386 aarch64; do
	compile $arch 1 -g -gcodeview -gdwarf-4
	link /debug:dwarf /out:dwarf.dll /map:ledger.map
	link /debug:full,nodwarf /out:ledger.dll
	expect dwarf.dll
	awk '$1 ~ /^0001:/ && $2 !~ /^[0-9a-f]+H$/ { print $3, $2 }' ledger.map >symbols.txt
	keep $arch ledger.dll ledger.pdb expected.tsv symbols.txt
	[ $arch != x86_64 ] || keep $arch dwarf.dll
done
llvm-pdbutil dump --summary "$here/x86_64/ledger.pdb" | awk '/GUID/ { print $2 }' >"$here/x86_64/guid.txt"

cp "$here/x86_64/ledger.pdb" .
touch -d @946684800 ledger.pdb
gcab --create --zip ledger.pd_ ledger.pdb
keep cabinet ledger.pd_

# Another build, whose PDB has only publics.
compile x86_64 2
link /debug /out:ledger.dll
keep publics ledger.dll ledger.pdb

# Leaf functions in one section, without padding. Each line is an instruction's address and its function.
for arch in x86_64 i386 aarch64; do
	clang -target $arch-pc-windows-msvc -Oz -c "$here/leaves.c" -o leaves.obj
	lld-link /dll /noentry /nodefaultlib /noimplib /brepro /pdbsourcepath:'C:\demo' /pdbaltpath:leaves.pdb /debug:full,symtab /out:symtab.dll leaves.obj
	lld-link /dll /noentry /nodefaultlib /noimplib /brepro /pdbsourcepath:'C:\demo' /pdbaltpath:leaves.pdb /debug /out:leaves.dll leaves.obj
	llvm-objdump -d --no-show-raw-insn symtab.dll |
		awk '/>:$/ { name = $2; gsub(/^<_?|>:/, "", name) } /^ *[0-9a-f]+: / { print "0x" substr($1, 1, length($1) - 1) "\t" name }' >leaves.tsv
	keep $arch leaves.dll leaves.tsv
	[ $arch != x86_64 ] || keep $arch leaves.pdb
done
