package symbol

import (
	"encoding/hex"
	"strings"
)

// BuildID is a GNU build ID or a Mach-O UUID in lower-case hex. Empty means that there is none.
type BuildID string

// comparableDigits is the length to which Breakpad and Chrome cut an ID; perf cuts at 40.
const comparableDigits = 32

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

// Matches reports whether id, as a profile recorded it, is the ID of a file. Recorders pad short IDs
// with zeros and cut long ones to 16 or 20 bytes, so neither makes a difference.
func (id BuildID) Matches(file BuildID) bool {
	if id == "" || file == "" {
		return false
	}
	if padding, ok := strings.CutPrefix(string(id), string(file)); ok {
		return strings.Trim(padding, "0") == ""
	}
	cut := strings.TrimSuffix(string(id), "00000000") // cut to 16 bytes, then padded to 20
	return len(cut) >= comparableDigits && strings.HasPrefix(string(file), cut)
}
