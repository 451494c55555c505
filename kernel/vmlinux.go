package kernel

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/symbol"
)

// A vmlinux is the core kernel's richest file. A nil one has no landmarks.
type vmlinux struct {
	*object.File
	binary *binaries.Binary
	marks  kallsyms.Landmarks
}

func (v *vmlinux) landmarks() kallsyms.Landmarks {
	if v == nil {
		return nil
	}
	return v.marks
}

func (v *vmlinux) holdsCode(address uint64) bool {
	return slices.ContainsFunc(v.Sections, func(s *object.Section) bool { return s.Executable && address-s.Addr < s.Size })
}

// findVmlinux returns the recorded kernel's file, or nil.
func (j *job) findVmlinux() *vmlinux {
	b := j.findFile(wanted{
		label: "[vmlinux]", id: j.Env.Kernel.BuildID, candidates: j.vmlinuxCandidates(),
		inspect: func(file *object.File) (string, error) {
			if file.Type == object.Relocatable {
				return "", errors.New("it is a module or an object file, not a linked kernel")
			}
			return bannerRelease(file), nil
		},
		fits: func(file *object.File) error {
			marks, err := j.marksOf(file)
			switch {
			case err != nil:
				return err
			case marks["_etext"] == 0 && file.HasSymtab:
				return errors.New("it is not a Linux kernel: it has no symbol _etext")
			// A build tree has a second vmlinux, which is the code that unpacks the first.
			case file.Path != j.options.Vmlinux && file.Section(".rodata") != nil && bannerRelease(file) == "":
				return errors.New("it is not a Linux kernel: it has no version banner")
			case j.bySymbol:
				return j.checkSizes(file)
			}
			_, err = j.checkBuild(marks)
			return err
		},
	})
	if b == nil {
		return nil
	}
	file := b.Files().Debug
	marks, err := j.marksOf(file)
	if err != nil {
		j.record(locate.Failure(file.Path, symbol.RoleObject, err))
		return nil
	}
	return &vmlinux{file, b, marks}
}

// sharedMarks are a file's landmarks as an entry of the store, since finding them reads every symbol.
type sharedMarks kallsyms.Landmarks

func (sharedMarks) Size() int64  { return 0 }
func (sharedMarks) Close() error { return nil }

func (j *job) marksOf(file *object.File) (kallsyms.Landmarks, error) {
	key := binaries.Key{Kind: "landmarks", Files: [2]*object.File{file}}
	marks, err := binaries.Borrow(j.ctx, j.lease, key, func(context.Context, *binaries.Lease) (sharedMarks, error) {
		return sharedMarks(landmarksOf(file)), nil
	})
	return kallsyms.Landmarks(marks), err
}

// vmlinuxCandidates yields where a vmlinux may be. What the user gave needs no folder to be listed.
func (j *job) vmlinuxCandidates() iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		if path := j.options.Vmlinux; path != "" && !yield(candidate{Candidate: at(path).usual().Candidate, given: true}) {
			return
		}
		var likely, others []candidate
		for _, path := range j.inSymbolPaths().kernels {
			switch plain, packed := compression.TrimEnding(path); {
			case j.namesRelease(plain):
				likely = append(likely, at(path))
			// One named after another release may still have the build ID, or else tells the user what is wrong.
			case !strings.Contains(filepath.Base(path), "-"), !packed && (j.release != "" || j.Env.Kernel.BuildID != ""):
				others = append(others, at(path))
			}
		}
		for _, c := range append(likely, others...) {
			if !yield(c) {
				return
			}
		}
		slices.Values(j.installedVmlinuxes())(yield)
	}
}

func (j *job) installedVmlinuxes() []candidate {
	root, r := j.finder.Config().Root, j.release
	if r == "" {
		return []candidate{absent("vmlinux")}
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
		_, rest, found = bytes.Cut(rest, []byte("Linux version "))
		if len(rest) > 0 && rest[0] >= '0' && rest[0] <= '9' {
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
