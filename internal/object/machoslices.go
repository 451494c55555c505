package object

import (
	"cmp"
	"debug/macho"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/symbol"
)

const (
	machOMagicFat64 = macho.MagicFat + 1
	// A Java class has the same magic number, and then a version above this.
	maxSlices = 44
)

// A machOSlice is a thin file, alone or inside a universal one.
type machOSlice struct {
	data   []byte
	header machOHeader
}

func isUniversal(data []byte) bool {
	c := binread.New(data, true)
	magic := c.U32()
	count := c.U32()
	return (magic == macho.MagicFat || magic == machOMagicFat64) && count > 0 && count <= maxSlices
}

func machOSlices(data []byte) ([]machOSlice, error) {
	if !isUniversal(data) {
		header, err := readMachOHeader(data)
		return []machOSlice{{data, header}}, err
	}
	c := binread.New(data, true)
	size := 4
	if c.U32() == machOMagicFat64 {
		size = 8
	}
	var all []machOSlice
	for i := range c.U32() {
		c.Skip(8) // the architecture, which the slice repeats
		content := binread.At(data, c.Uint(size), true)
		slice := content.Bytes(c.Uint(size))
		c.Skip(uint64(size)) // alignment
		if c.Failed() || content.Failed() {
			return nil, fmt.Errorf("slice %d lies outside the file; it may be cut off", i)
		}
		header, err := readMachOHeader(slice)
		if err != nil {
			return nil, fmt.Errorf("slice %d: %w", i, err)
		}
		all = append(all, machOSlice{slice, header})
	}
	return all, nil
}

func chooseSlice(data []byte, options Options) (machOSlice, error) {
	all, err := machOSlices(data)
	if err != nil {
		return machOSlice{}, err
	}
	if !isUniversal(data) || len(all) == 1 && options.Arch == "" {
		return all[0], nil
	}
	arch := cmp.Or(options.Arch, runtime.GOARCH)
	plain := strings.Replace(NormalArch(arch), "aarch64", "arm64", 1) // rather than arm64e or x86_64h
	for _, fits := range [...]func(machOSlice) bool{
		func(s machOSlice) bool { return options.BuildID.Matches(s.header.uuid()) },
		func(s machOSlice) bool { return s.header.arch() == arch },
		func(s machOSlice) bool { return s.header.arch() == plain },
		func(s machOSlice) bool { return NormalArch(s.header.arch()) == NormalArch(arch) },
	} {
		if i := slices.IndexFunc(all, fits); i >= 0 {
			return all[i], nil
		}
	}
	names := make([]string, len(all))
	for i, slice := range all {
		names[i] = slice.header.arch()
	}
	return machOSlice{}, fmt.Errorf("the universal file has no slice for %s; choose with --default-arch among %s", arch, strings.Join(names, ", "))
}

// machOBuildIDs returns the UUID of each slice, and none for a file that cannot be read.
func machOBuildIDs(path string) (ids []symbol.BuildID) {
	region, _, err := mmap.Open(path)
	if err != nil {
		return nil
	}
	defer region.Close()
	err = mmap.Guard(func() error {
		all, err := machOSlices(region.Data)
		for _, slice := range all {
			if id := slice.header.uuid(); id != "" {
				ids = append(ids, id)
			}
		}
		return err
	})
	if err != nil {
		return nil
	}
	return ids
}
