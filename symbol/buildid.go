package symbol

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A BuildID identifies a build, in lower-case hex. Empty means that there is none. It is one of:
//
//   - a GNU build ID or a Mach-O UUID;
//   - the bytes of Go's own build ID;
//   - the htlhash of OpenTelemetry, for a file that has neither;
//   - a PDB's GUID as it is printed, and then its age in eight digits.
type BuildID string

// guidDigits is the length to which Breakpad and Chrome cut an ID. perf cuts at 40.
const guidDigits = 32

// BuildIDOf returns the ID with these bytes. All zeros is no ID.
func BuildIDOf(raw []byte) BuildID {
	for _, b := range raw {
		if b != 0 {
			return BuildID(hex.EncodeToString(raw))
		}
	}
	return ""
}

// ParseBuildID reads an ID in hex of either case, with or without a UUID's dashes.
// Any other text is no ID, so the result is safe in a path or URL.
func ParseBuildID(text string) BuildID {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil {
		return ""
	}
	return BuildIDOf(raw)
}

// ParseBreakpadID reads a module ID as Breakpad and Chrome spell it: a GUID, and then an age in hex.
// Only Windows modules have an age. For an ELF file, the GUID's first three fields are byte-swapped.
func ParseBreakpadID(text string, elf bool) BuildID {
	if len(text) <= guidDigits {
		return ""
	}
	guid := ParseBuildID(text[:guidDigits])
	age, err := strconv.ParseUint(text[guidDigits:], 16, 32)
	switch {
	case err != nil || len(guid) != guidDigits:
		return ""
	case age != 0:
		return guid + BuildID(fmt.Sprintf("%08x", age))
	case elf:
		return guid.swapped()
	}
	return guid
}

// BreakpadIDs returns the module IDs that Breakpad could give this build: as an ELF, a Mach-O and a Windows file.
func (id BuildID) BreakpadIDs() []string {
	if id == "" {
		return nil
	}
	ids := []string{strings.ToUpper(string(id.swapped())) + "0"}
	if len(id) == guidDigits {
		ids = append(ids, strings.ToUpper(string(id))+"0")
	}
	if len(id) == guidDigits+8 {
		ids = append(ids, strings.ToUpper(string(id.guid())+strings.TrimLeft(string(id[guidDigits:]), "0")))
	}
	return ids
}

// Matches reports whether id, as a profile recorded it, is the ID of a file. Recorders pad short IDs
// with zeros and cut long ones to 16 or 20 bytes, so neither makes a difference. Nor does the byte order
// of a 16-byte ID, since a trace need not say whether its Breakpad IDs are of ELF files.
func (id BuildID) Matches(file BuildID) bool {
	if id == "" || file == "" {
		return false
	}
	if padding, ok := strings.CutPrefix(string(id), string(file)); ok {
		return strings.Trim(padding, "0") == ""
	}
	cut := strings.TrimSuffix(string(id), "00000000") // cut to 16 bytes, then padded to 20
	if len(cut) >= guidDigits && strings.HasPrefix(string(file), cut) {
		return true
	}
	return len(id) == guidDigits && len(file) == guidDigits && id.swapped() == file
}

// Key returns 32 hex digits that are the same for any two IDs that match, for use in maps and file names.
func (id BuildID) Key() string { return string(min(id.guid(), id.swapped())) }

// Unique returns id, or none if unrelated programs share it.
//
// Bazel sets Go's build ID to "redacted". Go's linker makes the GNU build ID and the Mach-O UUID
// from a hash of that, which differs between releases.
func (id BuildID) Unique() BuildID {
	for _, shared := range [...]BuildID{
		"7265646163746564",                                                             // "redacted"
		"4976e6500ffe27c99db6bfc5dabb045d27ccf7b0", "4976e6500ffe37c9ddb6bfc5dabb045d", // Go 1.22 and 1.23
		"b78919aff001d8366249403a2544fba2d833084f", "b78919aff0013836e249403a2544fba2", // Go 1.24
		"498919aff001d8366249403a2544fba2d833084f", "498919aff0013836e249403a2544fba2", // since Go 1.25
	} {
		if id.Matches(shared) {
			return ""
		}
	}
	return id
}

// guid cuts or pads the ID to 16 bytes.
func (id BuildID) guid() BuildID {
	var guid [guidDigits / 2]byte
	_, _ = hex.Decode(guid[:], []byte(id[:min(len(id), guidDigits)])) // what is not hex stays zero
	return BuildID(hex.EncodeToString(guid[:]))
}

// swapped returns the first 16 bytes, read as a little-endian GUID.
func (id BuildID) swapped() BuildID {
	guid, _ := hex.DecodeString(string(id.guid()))
	slices.Reverse(guid[0:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return BuildID(hex.EncodeToString(guid))
}
