// Package bundle reads and writes the archive that carries an input and its symbols to another machine:
// a gzipped tar with manifest.json, the input under input/, and the files under symbols/.
package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/symbol"
)

// Version is the format that is written. Every earlier one must stay readable.
const Version = 1

// The members and folders of an archive.
const (
	manifestName  = "manifest.json"
	InputFolder   = "input"
	SymbolsFolder = "symbols"
	RootFolder    = "root" // never written; it stands in for the recording machine's root
)

// A Manifest says what the members are. Paths in it are those of members.
type Manifest struct {
	Version int    `json:"profsym_bundle"`
	Input   string `json:"input"`

	// What the user chose outright, which is to stay chosen.
	Kallsyms    string `json:"kallsyms,omitempty"`
	Vmlinux     string `json:"vmlinux,omitempty"`
	OSRelease   string `json:"os_release,omitempty"`
	DefaultArch string `json:"default_arch,omitempty"`

	ProguardMaps []ProguardMap `json:"proguard_maps,omitempty"`

	Binaries []Binary `json:"binaries"`

	// OriginalNames has the base name of each file whose member is spelled otherwise, so that every system can unpack it.
	OriginalNames map[string][]byte `json:"original_names,omitempty"`
}

// A Member is a file to be written.
type Member struct {
	Name string
	// Open returns the content, which is read once, its size and its time.
	Open func() (content io.ReadCloser, size int64, modified time.Time, err error)
}

// Write writes an archive.
func Write(ctx context.Context, w io.Writer, manifest Manifest, members []Member) error {
	manifest.Version = Version
	encoded, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	first := Member{manifestName, func() (io.ReadCloser, int64, time.Time, error) {
		return io.NopCloser(bytes.NewReader(encoded)), int64(len(encoded)), time.Now(), nil
	}}
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, member := range append([]Member{first}, members...) {
		if err := writeMember(ctx, archive, member); err != nil {
			return fmt.Errorf("%s: %w", member.Name, err)
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeMember(ctx context.Context, archive *tar.Writer, member Member) error {
	content, size, modified, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	// Kernel addresses and stack memory are not for every user of the machine that unpacks them.
	if err := archive.WriteHeader(&tar.Header{Name: member.Name, Size: size, Mode: 0o600, ModTime: modified}); err != nil {
		return err
	}
	return copyAll(ctx, archive, content, size)
}

func copyAll(ctx context.Context, w io.Writer, r io.Reader, size int64) error {
	const step = 16 << 20
	for ; size > 0 && ctx.Err() == nil; size -= step {
		if _, err := io.CopyN(w, r, min(size, step)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Recognize reports whether content that begins with head, already decompressed, is a tar archive.
func Recognize(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt+6 && (string(head[magicAt:magicAt+6]) == "ustar\x00" || string(head[magicAt:magicAt+6]) == "ustar ")
}

// IsBundle reports whether a tar archive begins as [Write] begins it.
func IsBundle(head []byte) bool {
	return bytes.HasPrefix(head, []byte(manifestName+"\x00")) && bytes.Contains(head, []byte(`"profsym_bundle"`))
}

// An Unpacked bundle lies in a temporary folder until it is closed.
type Unpacked struct {
	Manifest
	Dir     string
	entries map[binaryKey][]Binary
}

// These bound the files and folders that an archive may make.
const (
	maxMembers = 1 << 16
	maxDepth   = 16
)

// Unpack unpacks an archive that holds at most maxSize bytes. It makes only folders and regular files,
// and those only inside its folder.
func Unpack(ctx context.Context, r io.Reader, maxSize int64) (*Unpacked, error) {
	dir, err := os.MkdirTemp("", "profsym-bundle-")
	if err != nil {
		return nil, err
	}
	u := &Unpacked{Dir: dir}
	if err := u.unpack(ctx, r, maxSize); err != nil {
		return nil, errors.Join(err, u.Close())
	}
	return u, nil
}

func (u *Unpacked) unpack(ctx context.Context, r io.Reader, maxSize int64) error {
	if err := u.extract(ctx, tar.NewReader(r), maxSize); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, r); err != nil { // the compression's checksum comes last
		return err
	}
	if err := u.readManifest(); err != nil {
		return err
	}
	u.entries = map[binaryKey][]Binary{}
	for _, binary := range u.Binaries {
		u.entries[binary.key()] = append(u.entries[binary.key()], binary)
	}
	// A debug link or a jitdump's record names a file as it was. Where this system forbids that name, nothing is lost by trying.
	for member := range u.OriginalNames {
		if original := u.originalPath(member); original != "" {
			_ = os.Link(u.Path(member), original)
		}
	}
	return nil
}

// originalPath returns where a member also lies under its original name, or "".
func (u *Unpacked) originalPath(member string) string {
	name := string(u.OriginalNames[member])
	if !isMemberPath(member) || !filepath.IsLocal(name) || name != filepath.Base(name) {
		return ""
	}
	return filepath.Join(filepath.Dir(u.Path(member)), name)
}

func (u *Unpacked) extract(ctx context.Context, archive *tar.Reader, maxSize int64) error {
	left := maxSize
	for range maxMembers {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return errors.Join(os.MkdirAll(u.Path(SymbolsFolder), 0o700), os.MkdirAll(u.Path(RootFolder), 0o700))
		case err != nil:
			return fmt.Errorf("reading the archive: %w", err)
		case header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case header.Typeflag != tar.TypeReg:
			return fmt.Errorf("member %q is not a regular file", header.Name)
		case !isMemberPath(header.Name):
			return fmt.Errorf("member %q would lie outside the archive", header.Name)
		case strings.Count(path.Clean(header.Name), "/") > maxDepth:
			return fmt.Errorf("member %.100q lies more than %d folders deep", header.Name, maxDepth)
		case header.Size > left:
			return &limit.SizeError{Limit: maxSize}
		}
		left -= header.Size
		if err := u.extractFile(ctx, header, archive); err != nil {
			return fmt.Errorf("member %q: %w", header.Name, err)
		}
	}
	return fmt.Errorf("the archive has more than %d members", maxMembers)
}

func isMemberPath(name string) bool {
	return filepath.IsLocal(filepath.FromSlash(name)) && !strings.Contains(name, `\`) && path.Clean(name) != "."
}

func (u *Unpacked) extractFile(ctx context.Context, header *tar.Header, content io.Reader) error {
	target := u.Path(header.Name)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	file, err := os.Create(target)
	if err != nil {
		return err
	}
	return errors.Join(copyAll(ctx, file, content, header.Size), file.Close(), os.Chtimes(target, time.Time{}, header.ModTime))
}

func (u *Unpacked) readManifest() error {
	file, err := os.Open(u.Path(manifestName))
	if err != nil {
		return errors.New("a tar archive, but no bundle: it has no " + manifestName + "; unpack it and give the profile inside")
	}
	defer file.Close()
	const maxManifest = 256 << 20
	if err := json.NewDecoder(io.LimitReader(file, maxManifest)).Decode(&u.Manifest); err != nil {
		return fmt.Errorf("%s: %w", manifestName, err)
	}
	if u.Version < 1 || u.Version > Version {
		return fmt.Errorf("the bundle has format version %d, and this profsym reads up to %d", u.Version, Version)
	}
	named := []string{u.Kallsyms, u.Vmlinux}
	for _, binary := range u.Binaries {
		named = append(named, binary.Object)
	}
	for _, m := range u.ProguardMaps {
		named = append(named, m.File)
	}
	for i, name := range append(named, u.Input) {
		if name == "" && i < len(named) {
			continue
		}
		if !isMemberPath(name) {
			return fmt.Errorf("%s names %q, which would lie outside the archive", manifestName, name)
		}
		if _, err := os.Stat(u.Path(name)); err != nil {
			return fmt.Errorf("%s names %q, which is not in the archive", manifestName, name)
		}
	}
	return nil
}

// Path returns where a member lies, or "" for none.
func (u *Unpacked) Path(member string) string {
	if member == "" {
		return ""
	}
	return filepath.Join(u.Dir, filepath.FromSlash(member))
}

// Relabel returns attempts that call the temporary folder by the archive's name, which lasts and is the same on every run.
func (u *Unpacked) Relabel(attempts []symbol.Attempt, name string) []symbol.Attempt {
	replacer := strings.NewReplacer(u.Dir+string(filepath.Separator), name+":")
	attempts = slices.Clone(attempts)
	for i := range attempts {
		a := &attempts[i]
		a.Path = replacer.Replace(a.Path)
		a.Detail = replacer.Replace(a.Detail)
		a.Remedy = replacer.Replace(a.Remedy)
	}
	return attempts
}

// Close removes the folder.
func (u *Unpacked) Close() error { return os.RemoveAll(u.Dir) }
