//go:build linux

package main

import (
	"bytes"
	"debug/pe"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
)

const (
	pdbModules         = 200
	functionsPerModule = 200
	smallestPDB        = 50e6
	firstModule        = "part0000"
)

func (b *bench) pdbRow(count int) row {
	return row{fmt.Sprintf("generated PDB, %d addresses", count), func() (ours, theirs command, compare check, err error) {
		image, err := b.generatedImage()
		if err != nil {
			return ours, theirs, nil, err
		}
		list := b.path(fmt.Sprintf("pdb.%d.txt", count))
		ours = command{words: []string{b.profsym, "lookup", "--no-cache", "--obj=" + image}, stdin: list, stdout: b.path("ours.txt")}
		theirs = command{words: []string{b.llvm, "--obj=" + image}, stdin: list, stdout: b.path("theirs.txt")}
		return ours, theirs, func() (string, error) { return compareLookups(ours.stdout, theirs.stdout, count) }, drawFromImage(image, list, count)
	}}
}

// generatedImage links a DLL with its PDB, unless they are there. One module is compiled, and the others are
// copies of it under other names, so that they share no function and no type.
func (b *bench) generatedImage() (string, error) {
	folder := b.path("pdb")
	image := filepath.Join(folder, "generated.dll")
	if exists(image) {
		return image, nil
	}
	log.Print("generating ", image)
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, firstModule+".cc"), moduleSource(), 0o644)); err != nil {
		return "", err
	}
	_, err := output(folder, "clang-22", "--target=x86_64-pc-windows-msvc", "-O2", "-g", "-gcodeview", "-fno-vectorize", "-fno-unroll-loops", "-c", firstModule+".cc", "-o", "first.obj")
	if err != nil {
		return "", err
	}
	first, err := os.ReadFile(filepath.Join(folder, "first.obj"))
	link := []string{"lld-link-22", "/dll", "/noentry", "/nodefaultlib", "/debug", "/opt:noref,noicf", "/out:new.dll", "/pdb:generated.pdb"}
	for i := 0; i < pdbModules && err == nil; i++ {
		name := fmt.Sprintf("part%04d", i)
		link = append(link, name+".obj")
		err = os.WriteFile(filepath.Join(folder, name+".obj"), bytes.ReplaceAll(first, []byte(firstModule), []byte(name)), 0o644)
	}
	if err == nil {
		_, err = output(folder, link...)
	}
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(filepath.Join(folder, "generated.pdb")); err != nil || info.Size() < smallestPDB {
		return "", errors.Join(errors.New("the generated PDB is too small"), err)
	}
	return image, os.Rename(filepath.Join(folder, "new.dll"), image)
}

// moduleSource returns C++ whose functions have calls inlined up to four deep.
func moduleSource() []byte {
	source := fmt.Appendf(nil, `namespace %s {
template <int N> struct Table {
  unsigned *cells, size;
  static unsigned scramble(unsigned key) {
    key ^= key >> (N %% 13 + 3);
    return key * (2654435761u + 2 * N);
  }
  unsigned slot(unsigned key) const { return scramble(key) & (size - 1); }
  unsigned find(unsigned key) const {
    unsigned at = slot(key);
    while (cells[at] && cells[at] != key)
      at = slot(at + key);
    return at;
  }
  void insert(unsigned key) { cells[find(key)] = key; }
};
`, firstModule)
	for i := range functionsPerModule {
		source = fmt.Appendf(source, `unsigned fill%[1]d(Table<%[1]d> &table, const unsigned *keys, int count) {
  unsigned sum = 0;
  for (int i = 0; i < count; i++) {
    if (keys[i] %% %[2]d)
      table.insert(keys[i]);
    else
      sum += table.find(keys[i] + sum);
  }
  return sum;
}
`, i, i+3)
	}
	return append(source, "}\n"...)
}

// drawFromImage writes a list of addresses drawn evenly from an image's code, without the padding between functions.
func drawFromImage(image, list string, count int) error {
	const int3 = 0xcc
	file, err := pe.Open(image)
	if err != nil {
		return err
	}
	defer file.Close()
	text := file.Section(".text")
	code, err := text.Data()
	if err != nil {
		return err
	}
	start := file.OptionalHeader.(*pe.OptionalHeader64).ImageBase + uint64(text.VirtualAddress)
	random := rand.New(rand.NewPCG(1, uint64(count)))
	var lines []byte
	for count > 0 {
		if at := random.Uint64N(uint64(text.VirtualSize)); code[at] != int3 {
			lines = fmt.Appendf(lines, "%#x\n", start+at)
			count--
		}
	}
	return os.WriteFile(list, lines, 0o644)
}
