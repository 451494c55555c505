package bundle

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/input"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A Collection gathers the members of a bundle. They keep the names by which a search of a symbol path finds them.
type Collection struct {
	Manifest Manifest
	Members  []Member
	memberOf map[string]string // by local path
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
	c.Manifest.Input = path.Join(InputFolder, safeName(strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".zst")))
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
			c.Members = append(c.Members, fileMember(path.Join(member.Name, entry.Name()), filepath.Join(in.Folder(), entry.Name())))
		}
	}
	return err
}

// AddBinary adds the files that attempts used for a request.
func (c *Collection) AddBinary(request symbol.Request, attempts []symbol.Attempt) {
	binary := Binary{Name: request.Binary.Name, BuildID: request.Binary.BuildID, Inode: request.Binary.Inode, Files: []string{}}
	for _, a := range attempts {
		if !a.Used() || a.Role == symbol.RoleTool || a.Role == symbol.RoleIndex || a.Role == "" {
			continue
		}
		member := c.add(a, request)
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

func (c *Collection) add(a symbol.Attempt, request symbol.Request) string {
	if member, known := c.memberOf[a.Path]; known {
		return member
	}
	// Each file has a folder of its own, since containers hold different files of one name.
	member := path.Join(SymbolsFolder, fmt.Sprint(len(c.memberOf)+1), memberName(a, request))
	if a.Role == symbol.RoleKallsyms && !slices.ContainsFunc(c.Members, func(m Member) bool { return strings.HasSuffix(m.Name, "/kallsyms") }) {
		member = path.Join(SymbolsFolder, "kernel_symbols", "kallsyms")
	}
	if c.memberOf == nil {
		c.memberOf = map[string]string{}
	}
	c.memberOf[a.Path], c.Members = member, append(c.Members, fileMember(member, a.Path))
	return member
}

func memberName(a symbol.Attempt, request symbol.Request) string {
	if a.Path == object.OwnVDSO {
		return "vdso.so"
	}
	// In a container, a process names its map after its inner PID. The input knows only the outer one.
	if rest, ok := strings.CutPrefix(a.Path, "/proc/"); ok && a.Role == symbol.RoleJIT && strings.HasSuffix(rest, ".map") {
		outer, _, _ := strings.Cut(rest, "/")
		if slices.ContainsFunc(request.Mappings, func(m symbol.Mapping) bool { return fmt.Sprint(m.PID) == outer }) {
			return "perf-" + outer + ".map"
		}
	}
	return safeName(a.Path)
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

func fileMember(name, local string) Member {
	return Member{name, func() (io.ReadCloser, int64, time.Time, error) {
		inMemory := func(data []byte, err error) (io.ReadCloser, int64, time.Time, error) {
			return io.NopCloser(bytes.NewReader(data)), int64(len(data)), time.Now(), err
		}
		if local == object.OwnVDSO {
			return inMemory(object.ReadOwnVDSO())
		}
		file, info, err := mmap.OpenRegular(local)
		if err != nil {
			return nil, 0, time.Time{}, err
		}
		if info.Size() > 0 {
			return file, info.Size(), info.ModTime(), nil
		}
		defer file.Close()
		return inMemory(io.ReadAll(file)) // /proc/kallsyms has no size
	}}
}
