package userspace_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/search"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

// exercise asks a binary that may be damaged all that can be asked, and reads the answers after closing it.
func exercise(t *testing.T, options search.Options, target userspace.Target, addresses []uint64) {
	options.MaxDecompressed = 16 << 20
	b, err := newSymbolizer(t, options).Open(t.Context(), target)
	if err != nil {
		return
	}
	batch := framesOf(t, b, addresses...)
	for _, f := range slices.Concat(batch...) {
		(*binaries.Binary)(b).Demangle(f.LinkageName, symbol.DemangleLLVM)
	}
	var single [][]symbol.Frame
	for i := 0; i < len(addresses); i += 37 {
		single = append(single, framesOf(t, b, addresses[i])...)
	}
	var variables []symbol.Variable
	for _, address := range []uint64{0x2040, 0x2060, addresses[0]} {
		variable, _ := b.Variable(t.Context(), address)
		variables = append(variables, variable)
	}
	_, _ = b.Index(t.Context()) // damage is a reason to refuse
	attempts := b.Attempts()
	check(t, b.Close())
	for _, frames := range slices.Concat(batch, single) {
		for _, f := range frames {
			_ = crc32.ChecksumIEEE([]byte(f.LinkageName + f.Function + f.File + f.StartFile))
		}
	}
	fmt.Fprint(io.Discard, variables, attempts)
}

// someAddresses returns enough of a form's addresses to meet each of its rows.
func someAddresses(t testing.TB, f form) []uint64 {
	all, frames := f.expected(t)
	var some []uint64
	for i, address := range all {
		if i == 0 || frames[i] != frames[i-1] {
			some = append(some, address)
		}
	}
	return some
}

// FuzzELF changes whole files: headers, symbols, PLT, notes, links and compressed sections.
func FuzzELF(f *testing.F) {
	var addresses []uint64
	for _, seed := range []form{"symtab", "mini", "link", "link-lld", "link-elfutils", "zlib", "zlib-gnu", "zstd", "i386", "aarch64", "thumb", "big-endian-32-zlib"} {
		f.Add(seed.read(f, "orchard"))
		addresses = append(addresses, someAddresses(f, seed)...)
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		path := testenv.Write(t, filepath.Join(folder, "orchard"), data)
		options := search.Options{Sysroot: folder}
		exercise(t, options, userspace.Target{Path: path}, addresses)
		for _, space := range []symbol.Space{symbol.RunTime, symbol.ModuleOffset, symbol.RelativePC} {
			_, err := newSymbolizer(t, options).Symbolize(t.Context(), symbol.Request{
				Binary:    symbol.Binary{Name: "/orchard"},
				Mappings:  []symbol.Mapping{{Space: space, Limit: 0x1000}},
				Addresses: []symbol.Address{{Value: 0x650}, {Value: 0x7d0}},
			})
			check(t, err)
		}
	})
}

// FuzzDWARF replaces one debug section of a program, so that every change reaches the parser.
func FuzzDWARF(f *testing.F) {
	fuzzSections(f, "gcc-2", "gcc-4", "gcc-5", "gcc-64bit", "gcc-lto", "clang-4", "clang-5", "clang-lto", "big-endian-32", "rust")
}

// FuzzSplitDWARF does so for programs with further files, and for those files.
func FuzzSplitDWARF(f *testing.F) {
	fuzzSections(f, "dwz", "dwz-sup", "gcc-dwo-4", "gcc-dwp-4", "clang-dwo-5", "clang-dwp-5")
}

func fuzzSections(f *testing.F, forms ...form) {
	type section struct {
		program, path string
		file          []byte
		name          string
		addresses     []uint64
	}
	var sections []section
	for _, seed := range forms {
		program, addresses := seed.copy(f), someAddresses(f, seed)
		for _, name := range []string{"orchard", "orchard.dwo", "orchard.dwp", "shared.debug"} {
			path := filepath.Join(filepath.Dir(program), name)
			data, err := os.ReadFile(path)
			if err != nil {
				continue
			}
			for _, s := range testenv.ELF(f, data).Sections {
				if strings.Contains(s.Name, "debug") && !strings.Contains(s.Name, "_loc") && !strings.Contains(s.Name, "_pub") {
					f.Add(uint8(len(sections)), data[s.Offset:s.Offset+s.FileSize])
					sections = append(sections, section{program, path, data, s.Name, addresses})
				}
			}
		}
	}
	cache := f.TempDir()
	f.Fuzz(func(t *testing.T, which uint8, content []byte) {
		s := sections[int(which)%len(sections)]
		testenv.Write(t, s.path, testenv.WithSection(t, s.file, s.name, content))
		defer testenv.Write(t, s.path, s.file)
		defer os.RemoveAll(filepath.Join(cache, "index"))
		exercise(t, search.Options{Sysroot: filepath.Dir(s.program), CacheDir: cache}, userspace.Target{Path: s.program}, s.addresses)
	})
}

// FuzzIndex changes an index and mends its checksums, which would otherwise stop every change.
func FuzzIndex(f *testing.F) {
	const seed form = "clang-5"
	cached, path := buildIndex(f, seed.program())
	index, err := os.ReadFile(path)
	check(f, err)
	magic := index[bytes.LastIndex(index, []byte("profsym index")):]
	seal := func(body []byte, header uint32) []byte {
		sealed := slices.Clone(body)
		for page := range slices.Chunk(body, 512) {
			sealed = binary.LittleEndian.AppendUint32(sealed, crc32.Checksum(page, crc32.MakeTable(crc32.Castagnoli)))
		}
		return append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(sealed, header), uint32(len(body))), magic...)
	}
	trailer := index[len(index)-len(magic)-8:]
	header, body := binary.LittleEndian.Uint32(trailer), index[:binary.LittleEndian.Uint32(trailer[4:])]
	if !bytes.Equal(seal(body, header), index) {
		f.Fatal("the index is no longer sealed in the way that this test knows")
	}
	f.Add(body[:header], body[header:])
	target, addresses := userspace.Target{BuildID: open(f, seed.program(), search.Options{}).BuildID()}, someAddresses(f, seed)
	f.Fuzz(func(t *testing.T, records, header []byte) {
		testenv.Write(t, path, seal(slices.Concat(records, header), uint32(len(records))))
		exercise(t, cached, target, addresses)
	})
}
