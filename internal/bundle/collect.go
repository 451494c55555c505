package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/input"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Collection gathers the members of a bundle. They keep the names by which a search of a symbol path finds them.
type Collection struct {
	Manifest Manifest
	Members  []Member
	Notes    []symbol.Note // of files that were used, but are left out
	// WithFile gives the local file of a member of an archive, as locate.Finder.WithFile does.
	WithFile func(label string, use func(local string) error) error

	memberOf map[string]string // by local path; "" for a file that is left out
}

// AddInput adds the input, as it is without outer compression. It must stay open until the bundle is written.
func (c *Collection) AddInput(name string, in *input.Input) error {
	file, size, err := in.File()
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	name, _ = compression.TrimEnding(name)
	c.Manifest.Input = path.Join(InputFolder, safeName(name))
	member := Member{c.Manifest.Input, func() (io.ReadCloser, int64, time.Time, error) {
		return io.NopCloser(io.NewSectionReader(file, 0, size)), size, info.ModTime(), nil
	}}
	if in.Folder() == "" {
		c.Members = append(c.Members, member)
		return nil
	}
	entries, err := os.ReadDir(in.Folder())
	for _, entry := range entries {
		if entry.Name() == "data" || strings.HasPrefix(entry.Name(), "data.") {
			open := func() (*os.File, error) { return openInputPart(filepath.Join(in.Folder(), entry.Name())) }
			c.Members = append(c.Members, fileMember(path.Join(member.Name, entry.Name()), open))
		}
	}
	return err
}

// AddBinary adds the files that attempts used for a request.
func (c *Collection) AddBinary(request symbol.Request, attempts []symbol.Attempt) {
	binary := newBinary(request.Binary)
	for _, a := range attempts {
		if !a.Used() || a.Role == symbol.RoleTool || a.Role == symbol.RoleIndex || a.Role == "" {
			continue
		}
		// The profile's offsets count from the start of an APK, so that is collected whole.
		if file, _, isMember := archive.Split(a.Path); isMember && archive.IsAPK(file) && archive.IsBareAPK(request.Binary) {
			a.Path = file
		}
		member := c.add(a, request)
		if member == "" {
			continue
		}
		// A later attempt knows more than an earlier one, which had no addresses to test the file with.
		delete(binary.Unverified, member)
		if a.Unverified {
			binary.Unverified[member] = a.Detail
		}
		if !slices.Contains(binary.Files, member) {
			binary.Files = append(binary.Files, member)
		}
		if a.Role == symbol.RoleObject && binary.Object == "" && request.Binary.Kind == symbol.UserFile {
			binary.Object = member
		}
	}
	c.Manifest.Binaries = append(c.Manifest.Binaries, binary)
}

// MemberOf returns the member that a local file became, or "".
func (c *Collection) MemberOf(local string) string { return c.memberOf[local] }

// add returns the member that an attempt's file becomes, or "" if it is left out.
func (c *Collection) add(a symbol.Attempt, request symbol.Request) string {
	if member, known := c.memberOf[a.Path]; known {
		return member
	}
	if c.memberOf == nil {
		c.memberOf = map[string]string{}
		c.Manifest.OriginalNames = map[string][]byte{}
	}
	// Each file has a folder of its own, since containers hold different files of one name.
	original := memberName(a, request)
	name := path.Join(SymbolsFolder, fmt.Sprint(len(c.memberOf)+1), safeName(original))
	if a.Role == symbol.RoleKallsyms && !slices.ContainsFunc(c.Members, func(m Member) bool { return strings.HasSuffix(m.Name, "/kallsyms") }) {
		original = "kallsyms"
		name = path.Join(SymbolsFolder, "kernel_symbols", original)
	}
	member, err := c.symbolMember(name, a)
	if err != nil {
		c.memberOf[a.Path] = ""
		c.Notes = append(c.Notes, symbol.Note{
			Code: "not-collected", Text: "the bundle lacks a file that was used: " + err.Error(),
			Remedy: "if it is the right file, copy it into a folder of your own and give that with --symbol-path",
		})
		return ""
	}
	c.memberOf[a.Path] = name
	c.Members = append(c.Members, member)
	if original != path.Base(name) {
		c.Manifest.OriginalNames[name] = []byte(original)
	}
	return name
}

func memberName(a symbol.Attempt, request symbol.Request) string {
	if a.Path == object.OwnVDSO {
		return "vdso.so"
	}
	if archive.IsAPK(a.Path) && archive.IsBareAPK(request.Binary) {
		return locate.BaseName(request.Binary.Name)
	}
	// In a container, a process names its map after its inner PID. The input knows only the outer one.
	if rest, ok := strings.CutPrefix(a.Path, "/proc/"); ok && a.Role == symbol.RoleJIT && strings.HasSuffix(rest, ".map") {
		outer, _, _ := strings.Cut(rest, "/")
		if slices.ContainsFunc(request.Mappings, func(m symbol.Mapping) bool { return fmt.Sprint(m.PID) == outer }) {
			return "perf-" + outer + ".map"
		}
	}
	return filepath.Base(a.Path)
}

// safeName returns a path's base name in a form that every system can unpack.
func safeName(local string) string {
	name := strings.Map(func(r rune) rune {
		if r < ' ' || strings.ContainsRune(`\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, filepath.Base(local))
	if strings.Trim(name, "./") == "" {
		return "file"
	}
	return name
}

// symbolMember returns the member for an attempt's file, if that may be collected.
func (c *Collection) symbolMember(name string, a symbol.Attempt) (Member, error) {
	if a.Path == object.OwnVDSO {
		return Member{name, func() (io.ReadCloser, int64, time.Time, error) { return inMemory(object.ReadOwnVDSO()) }}, nil
	}
	holder, _, isMember := archive.Split(a.Path)
	open := func() (*os.File, error) { return openFile(holder, a.Role) }
	file, err := open()
	if err != nil {
		return Member{}, err
	}
	if isMember {
		open = func() (unpacked *os.File, err error) {
			err = c.WithFile(a.Path, func(local string) (err error) {
				unpacked, err = openInputPart(local) // the cache holds no links
				return err
			})
			return unpacked, err
		}
	}
	return fileMember(name, open), file.Close() // there may be more members than descriptors
}

func fileMember(name string, open func() (*os.File, error)) Member {
	return Member{name, func() (io.ReadCloser, int64, time.Time, error) {
		file, err := open()
		if err != nil {
			return nil, 0, time.Time{}, err
		}
		info, err := file.Stat()
		if err != nil {
			return nil, 0, time.Time{}, errors.Join(err, file.Close())
		}
		if info.Size() > 0 {
			return file, info.Size(), info.ModTime(), nil
		}
		defer file.Close()
		return inMemory(io.ReadAll(file)) // /proc/kallsyms has no size
	}}
}

func inMemory(data []byte, err error) (io.ReadCloser, int64, time.Time, error) {
	return io.NopCloser(bytes.NewReader(data)), int64(len(data)), time.Now(), err
}
