package archive

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/compression"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/symbol"
)

// separator ends in a slash, so that a label has the base name and folders of its member.
const separator = "!/"

// Label returns what stands for the path of a member.
func Label(archive string, member Member) string { return archive + separator + member.Name }

// Split returns the archive and the member's name in a label. It reports false for the path of a plain file.
func Split(label string) (archive, member string, ok bool) {
	slashed := filepath.ToSlash(label)
	for from := 0; ; {
		at := strings.Index(slashed[from:], separator)
		if at < 0 {
			return label, "", false
		}
		archive = label[:from+at]
		from += at + len(separator)
		// A folder with such a name wins. A path that was confined to a sysroot passes through it, and not through the archive.
		if _, err := os.Lstat(archive + "!"); err == nil {
			continue
		}
		if info, err := os.Stat(archive); err == nil && info.Mode().IsRegular() {
			return archive, cleanName(slashed[from:]), true
		}
	}
}

// cleanName returns a member's name as labels have it. Archivers on Windows write backslashes.
func cleanName(name string) string {
	name = strings.ToValidUTF8(strings.ReplaceAll(name, `\`, "/"), "\ufffd")
	return path.Clean("/" + name)[1:]
}

func hasEnding(file string, endings ...string) bool {
	return slices.Contains(endings, strings.ToLower(filepath.Ext(file)))
}

func nameContains(file string, parts ...string) bool {
	name := strings.ToLower(filepath.Base(file))
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}

func isPackageName(file string) bool { return hasEnding(file, ".deb", ".ddeb", ".udeb", ".rpm") }

// isJITFile tells perf maps and jitdumps.
func isJITFile(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "perf-") && hasEnding(base, ".map") || strings.HasPrefix(base, "jit-") && hasEnding(base, ".dump")
}

// IsAPK reports whether a path is named like an Android package.
func IsAPK(file string) bool { return hasEnding(file, ".apk") }

// IsBareAPK reports whether a profile has only the path of an APK for a library that was mapped out of it.
func IsBareAPK(binary symbol.Binary) bool {
	return binary.BuildID.Unique() == "" && IsAPK(strings.TrimSuffix(binary.Name, host.DeletedMark))
}

// HasName reports whether a file in a folder is named like an archive or a compressed file that may hold symbols.
func HasName(file string) bool {
	_, compressed := compression.TrimEnding(file)
	if compressed {
		return !isKernelFile(file)
	}
	return isPackageName(file) || hasEnding(file, ".tar", ".tgz", ".txz", ".tzst", ".tbz", ".tbz2", ".zip", ".apk", ".aab", ".aar")
}

// HasContent reports whether a file in a folder, which begins with head, is an archive in spite of its name.
// The packages of programming languages and documents are left out, since a build tree may have thousands.
func HasContent(file string, head []byte) bool {
	return formatOf(head) != unknown && !isKernelFile(file) &&
		!hasEnding(file, ".jar", ".war", ".jmod", ".srcjar", ".whl", ".egg", ".npz", ".crate", ".gem", ".docx", ".xlsx", ".pptx", ".odt", ".pprof", ".pb", ".prof")
}

// MayHoldKernel reports whether an archive is named like those that hold a kernel or its modules.
func MayHoldKernel(file string) bool {
	return nameContains(file, "linux-image", "linux-modules", "linux-debug", "vmlinux", "kernel", "kmod", "modules", "perf.data")
}

// promisesSymbols reports whether an archive is named like one that is worth reading to its end.
func promisesSymbols(file string) bool {
	return MayHoldKernel(file) || nameContains(file, "debug", "dbg", "sym")
}

// IsModule reports whether a file is named like a kernel module.
func IsModule(file string) bool {
	name, _ := compression.TrimEnding(file)
	return strings.HasSuffix(strings.TrimSuffix(name, ".debug"), ".ko")
}

// isKernelFile tells the files that the kernel's symbolizer finds by name, and decompresses by itself.
func isKernelFile(file string) bool {
	name, _ := compression.TrimEnding(filepath.Base(file))
	name = strings.TrimSuffix(name, ".debug")
	named := name == "vmlinux" || strings.HasPrefix(name, "vmlinux-") || strings.HasPrefix(name, "System.map") ||
		name == "kallsyms" || name == "kallsyms.txt" || filepath.Base(filepath.Dir(file)) == "kernel_symbols"
	return IsModule(file) || named && !strings.HasSuffix(name, ".tar")
}
