package kernel

import (
	"context"
	"fmt"
	"strings"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/binaries"
	"github.com/profsym/profsym/internal/binaries/evidence"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/kernel/internal/ko"
	"github.com/profsym/profsym/symbol"
)

// This file answers addresses that are given as function+offset/size, as in an oops. They need no KASLR slide.

func (j *job) symbolOffsets() {
	defer j.advise()
	b, id := j.findOffsetsFile()
	if b == nil {
		return
	}
	file := b.Files().Debug
	functions, err := j.findFunctions(file)
	if err != nil {
		j.record(locate.Failure(file.Path, symbol.RoleObject, err))
		return
	}
	if id == "" { // the file that passed checkSizes may have been a stripped copy of this one
		verdict, err := j.judgeSizes(functions)
		if err != nil {
			j.refuse(file.Path, symbol.RoleObject, err.Error())
			return
		}
		if verdict.Proves() && j.release != "" {
			j.doubt(file.Path, "")
		}
	}
	var which []int
	var addresses []uint64
	for i, a := range j.Addresses {
		if found := functions[a.Mapping].addresses; len(found) == 1 && a.Value < j.Mappings[a.Mapping].SymbolSize {
			which = append(which, i)
			addresses = append(addresses, found[0]+a.Value)
		}
	}
	j.lookUp(b, which, addresses)
	j.noteAmbiguity(file, functions)
}

// findOffsetsFile returns the request's vmlinux or module, or nil, and the build ID that the request has for it.
func (j *job) findOffsetsFile() (*binaries.Binary, symbol.BuildID) {
	switch j.Binary.Kind {
	case symbol.KernelImage:
		if image := j.findVmlinux(); image != nil {
			return image.binary, j.Env.Kernel.BuildID
		}
	case symbol.KernelModule:
		if file := j.findModule(wantedModule{name: ko.Name(j.Binary.Name), id: j.Binary.BuildID}); file != nil {
			return file.Binary, j.Binary.BuildID
		}
	}
	return nil, ""
}

// A match is what a file has for the symbol of one mapping.
type match struct {
	addresses []uint64 // of the functions with its name and size
	named     bool     // some function has its name
}

// findFunctions returns a match for each mapping of the request.
func (j *job) findFunctions(file *object.File) ([]match, error) {
	key := binaries.Key{Kind: "function sizes", Files: [2]*object.File{file}}
	sizes, err := binaries.Borrow(j.ctx, j.lease, key, func(context.Context, *binaries.Lease) (*kallsyms.Sizes, error) {
		if file.Type != object.Relocatable {
			return kallsyms.NewSizes(file), nil
		}
		placed, err := file.Clone() // no section of it is decompressed, so it needs no closing
		if err != nil {
			return nil, err
		}
		ko.Lay(placed, true)
		return kallsyms.NewSizes(placed), nil
	})
	if err != nil {
		return nil, err
	}
	matches := make([]match, len(j.Mappings))
	err = mmap.Guard(func() error {
		for i, m := range j.Mappings {
			matches[i].addresses, matches[i].named = sizes.Find(m.Symbol, m.SymbolSize)
		}
		return nil
	})
	return matches, err
}

// checkSizes returns why a file is of another build than the one that printed the request's symbols.
func (j *job) checkSizes(file *object.File) error {
	if !file.HasSymtab {
		return nil
	}
	functions, err := j.findFunctions(file)
	if err != nil {
		return err
	}
	_, err = j.judgeSizes(functions)
	return err
}

// judgeSizes refuses a file in which any function has another size. It allows a few missing names,
// since a console loses characters and a mail program wraps a module's name onto the next line.
func (j *job) judgeSizes(functions []match) (verdict evidence.Verdict, err error) {
	missing := ""
	for i, f := range functions {
		m := &j.Mappings[i]
		switch {
		case len(f.addresses) > 0:
			verdict.Fit++
		case f.named:
			return verdict, fmt.Errorf("its %s is not %#x bytes long, as that in the log is", text.Printable(m.Symbol), m.SymbolSize)
		case !strings.HasPrefix(m.Symbol, "bpf_"): // generated code is in no file
			verdict.Misfit++
			missing = m.Symbol
		}
	}
	if verdict.Refutes() || verdict.Fit == 0 && verdict.Misfit > 0 {
		return verdict, fmt.Errorf("it lacks %d of the log's functions, such as %s", verdict.Misfit, text.Printable(missing))
	}
	return verdict, nil
}

// noteAmbiguity explains the first symbol that several functions match.
func (j *job) noteAmbiguity(file *object.File, functions []match) {
	for i, f := range functions {
		if len(f.addresses) < 2 {
			continue
		}
		j.attempts = append(j.attempts, symbol.Attempt{
			Path: file.Path, Role: symbol.RoleObject, Outcome: symbol.Unavailable,
			Detail: fmt.Sprintf("%d static functions in it are called %s and have the same size, so the log does not tell which one ran", len(f.addresses), text.Printable(j.Mappings[i].Symbol)),
			Remedy: "the frame of its caller shows the source file",
		})
		return
	}
}
