package kernel

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/kernel/internal/unpack"
	"github.com/profsym/profsym/symbol"
)

// A vmlinux is the core kernel's richest file. A nil one has no landmarks, and is closed.
type vmlinux struct {
	*opened
	marks kallsyms.Landmarks
}

func (v *vmlinux) landmarks() kallsyms.Landmarks {
	if v == nil {
		return nil
	}
	return v.marks
}

func (v *vmlinux) close() {
	if v != nil {
		v.opened.close()
	}
}

func (v *vmlinux) holdsCode(address uint64) bool {
	return slices.ContainsFunc(v.Sections, func(s *object.Section) bool { return s.Executable && address-s.Addr < s.Size })
}

// findVmlinux returns the recorded kernel's file, which the caller closes, or nil.
func (j *job) findVmlinux() *vmlinux {
	marks := map[*object.File]kallsyms.Landmarks{}
	marksOf := func(file *object.File) kallsyms.Landmarks {
		if marks[file] == nil {
			marks[file] = landmarksOf(file)
		}
		return marks[file]
	}
	file := j.findFile(wanted{
		label: "[vmlinux]", id: j.Env.Kernel.BuildID, candidates: j.vmlinuxCandidates(),
		inspect: func(file *object.File) (string, error) {
			if file.Type == object.Relocatable {
				return "", errors.New("it is a module or an object file, not a linked kernel")
			}
			return bannerRelease(file), nil
		},
		fits: func(file *object.File) error {
			if marksOf(file)["_etext"] == 0 && file.HasSymtab {
				return errors.New("it is not a Linux kernel: it has no symbol _etext")
			}
			// A build tree has a second vmlinux, which is the code that unpacks the first.
			if file.Path != j.options.Vmlinux && file.Section(".rodata") != nil && bannerRelease(file) == "" {
				return errors.New("it is not a Linux kernel: it has no version banner")
			}
			_, err := j.checkBuild(marksOf(file))
			return err
		},
	})
	if file == nil {
		return nil
	}
	v := &vmlinux{opened: file}
	if err := mmap.Guard(func() error { v.marks = marksOf(file.File); return nil }); err != nil {
		j.record(locate.Failure(file.Path, symbol.RoleObject, err))
		file.close()
		return nil
	}
	return v
}

// vmlinuxCandidates yields where a vmlinux may be. What the user gave needs no folder to be listed.
func (j *job) vmlinuxCandidates() iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		if path := j.options.Vmlinux; path != "" && !yield(candidate{path: path, noteAbsence: true, given: true}) {
			return
		}
		var likely, others []candidate
		for _, path := range j.inSymbolPaths().kernels {
			switch plain, packed := unpack.TrimSuffix(path); {
			case j.namesRelease(plain):
				likely = append(likely, candidate{path: path})
			// One named after another release may still have the build ID, or else tells the user what is wrong.
			case !strings.Contains(filepath.Base(path), "-"), !packed && (j.release != "" || j.Env.Kernel.BuildID != ""):
				others = append(others, candidate{path: path})
			}
		}
		for _, c := range slices.Concat(likely, others, j.installedVmlinuxes()) {
			if !yield(c) {
				return
			}
		}
	}
}

func (j *job) installedVmlinuxes() []candidate {
	root, r := j.finder.Config().Root, j.release
	if r == "" {
		return []candidate{{path: "vmlinux", err: fs.ErrNotExist, noteAbsence: true}}
	}
	return []candidate{
		inRoot(root, "/usr/lib/debug/boot/vmlinux-"+r).usual(),           // Debian, Ubuntu
		inRoot(root, "/usr/lib/debug/lib/modules/"+r+"/vmlinux").usual(), // Fedora, RHEL
		inRoot(root, "/usr/lib/debug/usr/lib/modules/"+r+"/vmlinux"),
		inRoot(root, "/usr/lib/debug/usr/lib/modules/"+r+"/vmlinux.debug"),
		inRoot(root, "/usr/lib/debug/boot/vmlinux-"+r+".debug"),
		inRoot(root, "/lib/modules/"+r+"/build/vmlinux").usual(), // a build tree
		inRoot(root, "/usr/lib/modules/"+r+"/build/vmlinux"),
		inRoot(root, "/lib/modules/"+r+"/vmlinux"),
		inRoot(root, "/boot/vmlinux-"+r),
		inRoot(root, "/boot/vmlinux-"+r+".gz"),
		inRoot(root, "/boot/vmlinux-"+r+".xz"),
	}
}

// bannerRelease returns the release in a kernel's "Linux version ..." banner, or "" if the file has none.
func bannerRelease(file *object.File) string {
	const maxRelease = 64 // __NEW_UTS_LEN
	rest, _ := file.Section(".rodata").Data()
	for found := true; found; {
		if _, rest, found = bytes.Cut(rest, []byte("Linux version ")); len(rest) > 0 && rest[0] >= '0' && rest[0] <= '9' {
			if release, _, ok := bytes.Cut(rest[:min(len(rest), maxRelease+2)], []byte(" (")); ok {
				return string(release)
			}
		}
	}
	return ""
}

func landmarksOf(file *object.File) kallsyms.Landmarks {
	marks := kallsyms.Landmarks{}
	for s := range file.Symbols() {
		marks.Note(s.Name, s.Addr)
	}
	// Some linkers make _text absolute, and then it is not listed. It is where the code begins.
	if first := slices.IndexFunc(file.Sections, func(s *object.Section) bool { return s.Executable }); first >= 0 && marks["_text"] == 0 {
		marks["_text"] = file.Sections[first].Addr
	}
	return marks
}
