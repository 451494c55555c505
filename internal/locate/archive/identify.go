package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// maxKernelHead is how much of a vmlinux is searched in memory for its ID.
const maxKernelHead = 64 << 20

// identify learns a member's IDs, and reports whether it may be a symbol file. Most tell within their head.
func (s *scanner) identify(member *Member, content io.Reader) (wanted bool, err error) {
	head := bytes.NewBuffer(s.head[:0])
	if _, err := io.Copy(struct{ io.Writer }{head}, io.LimitReader(content, object.HeadSize)); err != nil {
		return false, err
	}
	member.IDs = s.set.options.Identify("", head.Bytes())
	if len(member.IDs) > 0 || !needsWholeFile(head.Bytes()) {
		s.noteNested(member.Name, head.Bytes())
		// Nothing verifies a runtime's file, so an archive that merely lies in a folder must not supply one.
		return len(member.IDs) > 0 || isKernelFile(member.Name) || s.given && isJITFile(member.Name), nil
	}
	// A vmlinux has its ID behind its code, and is mostly DWARF after that.
	for isKernelFile(member.Name) && !IsModule(member.Name) && head.Len() < maxKernelHead {
		n, err := io.Copy(head, io.LimitReader(content, int64(head.Len())))
		member.IDs = s.set.options.Identify("", head.Bytes())
		if err != nil || len(member.IDs) > 0 {
			return err == nil, err
		}
		if n == 0 {
			break
		}
	}
	member.IDs, err = s.identifyCopy(head.Bytes(), content)
	if isSystemFailure(err) {
		return false, fmt.Errorf("listing it needs room in TMPDIR: %w", err)
	}
	return err == nil, err
}

// identifyCopy learns the IDs of a member from a temporary copy.
func (s *scanner) identifyCopy(head []byte, rest io.Reader) ([]symbol.BuildID, error) {
	copied, err := os.CreateTemp("", "profsym-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(copied.Name())
	_, err = io.Copy(copied, io.MultiReader(bytes.NewReader(head), rest))
	if err := errors.Join(err, copied.Close()); err != nil {
		return nil, err
	}
	return s.set.options.Identify(copied.Name(), head), nil
}

// noteNested remembers the first archive or compressed debug file within an archive that the user made or chose.
func (s *scanner) noteNested(name string, head []byte) {
	plain, compressed := compression.TrimEnding(name)
	mayHoldSymbols := HasName(name) && (!compressed || hasEnding(plain, ".tar", ".debug", ".dbg", ".so", ".sym", ".dwp", ".pdb"))
	if s.given && !isPackageName(s.path) && s.listing.Nested == "" && mayHoldSymbols && formatOf(head) != unknown {
		s.listing.Nested = name
	}
}

// needsWholeFile tells the symbol files whose ID may lie anywhere: object files, PDB and GSYM.
func needsWholeFile(head []byte) bool {
	const javaClass = "\xca\xfe\xba\xbe\x00\x00\x00" // then its version, from 45; a universal file has its few slices there
	if len(head) < 8 || string(head[:7]) == javaClass && head[7] >= 45 {
		return false
	}
	return object.HasMagic(head) || slices.ContainsFunc([]string{"Microsoft C/C++ ", "GSYM", "MYSG"}, func(magic string) bool {
		return bytes.HasPrefix(head, []byte(magic))
	})
}
