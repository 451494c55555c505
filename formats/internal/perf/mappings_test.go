package perf

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/profsym/profsym/formats/internal/model/modeltest"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/symbol"
)

func (s *script) mmapAt(pid int32, start, size, offset uint64, name string) {
	s.sideband(1, inUser, pid, pid, pid, start, size, offset, name)
}

func TestCodeOnHugePagesKeepsItsFile(t *testing.T) {
	s := newScript(little)
	s.mmap(5, 0x1000, 0x3000, "/moved")
	s.mmap(5, 0x2000, 0x1000, "//anon")
	s.mmap(5, 0x2000, 0x1000, "//anon") // mprotect
	for pid, offset := range []uint64{0x2000, 0x5000} {
		s.mmap(int32(6+pid), 0x1000, 0x1000, "/running")
		s.mmap(int32(6+pid), 0x2000, 0x1000, "/anon_hugepage (deleted)")
		s.mmapAt(int32(6+pid), 0x3000, 0x1000, offset, "/running")
	}
	s.mmap(8, 0x1000, 0x1000, "/touched")
	s.mmap(8, 0x2000, 0x1000, "//anon")
	s.mmap(9, 0x1000, 0x3000, "/shell")
	s.sideband(3, 1<<13, 9, []int32{9, 9}, "exec")
	s.mmap(9, 0x2000, 0x1000, "//anon")
	for pid := range int32(5) {
		s.sample(5+pid, userMark, 0x2010)
	}
	checkStacks(t, s.read(t), "moved+1010", "running+1010", "anon_hugepage (deleted)+10", "anon+10", "anon+10")
}

func TestAPerfMapComesBeforeMovedCode(t *testing.T) {
	s := newScript(little)
	s.mmap(5, 0x1000, 0x3000, "/moved")
	s.mmap(5, 0x2000, 0x1000, "//anon")
	s.sample(5, userMark, 0x2010, 0x2022)
	options := withJITFiles(t, map[string]string{"perf-5.map": "2010 1 generated\n"})
	p := read(t, s.data, options)
	p.Locations[p.Stacks.At(0)[0]].Frames = []symbol.Frame{{LinkageName: "generated"}}
	p.PostProcess()
	checkStacks(t, p, "anon+10 moved+1021")
}

func TestTheVDSOIsMappedFromItsStart(t *testing.T) {
	s := newScript(little)
	s.mmapAt(5, 0x7000, 0x1000, 0x7000, "[vdso]")
	s.sample(5, userMark, 0x7010)
	check(t, "offset", s.read(t).Mappings[0].Offset, 0)
}

func TestDeviceAndGenerationTellFilesApart(t *testing.T) {
	s := newScript(little)
	// The first is as perf reads it from /proc, and is the same file as the second.
	for i, file := range [][2]uint32{{1, 0}, {1, 70}, {1, 71}, {2, 70}} {
		pid := int32(5 + i)
		s.sideband(10, inUser, pid, pid, pid, []uint64{0x1000, 0x1000, 0}, []uint32{8, file[0]}, []uint64{99, uint64(file[1])}, []uint32{5, 2}, "/app")
		s.sample(pid, userMark, 0x1001)
	}
	var got [][3]uint64
	for _, m := range s.read(t).Mappings {
		got = append(got, [3]uint64{m.Binary.Device, m.Binary.Inode, m.Binary.Generation})
	}
	check(t, "files", got, [][3]uint64{{8<<32 | 1, 99, 70}, {8<<32 | 1, 99, 70}, {8<<32 | 1, 99, 71}, {8<<32 | 2, 99, 70}})
}

func TestSavedKallsymsIsNoLink(t *testing.T) {
	kallsymsOf := func(path string) string {
		p, err := Read(t.Context(), folder{modeltest.Input(t, testenv.Read(t, "perf/file.data")), path}, modeltest.ReadOptions())
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		return p.Envs[0].Kernel.Kallsyms
	}
	plain := t.TempDir()
	saved := testenv.Write(t, filepath.Join(plain, "kcore_dir", "kallsyms"), nil)
	check(t, "a regular file", kallsymsOf(plain), saved)
	for _, name := range []string{"kcore_dir", "kcore_dir/kallsyms"} {
		linked := t.TempDir()
		link := filepath.Join(linked, name)
		if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(filepath.Join(plain, name), link); err != nil {
			t.Skip("this system has no symbolic links:", err)
		}
		check(t, "a link at "+name, kallsymsOf(linked), "")
	}
}
