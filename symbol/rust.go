package symbol

import (
	"regexp"
	"strconv"
	"strings"
)

var legacyRustEnd = regexp.MustCompile(`^17h[0-9a-f]{16}E(\.|$)`)

// guardUnderscores doubles the underscore with which a part of a name in Rust's older mangling begins.
// The library drops one from each, which is right only before an escape such as $LT$.
func guardUnderscores(mangled string) string {
	rest, isNested := strings.CutPrefix(mangled, "_ZN")
	if !isNested || !strings.Contains(rest, "17h") {
		return mangled
	}
	guarded := []byte("_ZN")
	for !strings.HasPrefix(rest, "17h") || !legacyRustEnd.MatchString(rest) {
		text := strings.TrimLeft(rest, "0123456789")
		size, err := strconv.Atoi(rest[:len(rest)-len(text)])
		if err != nil || size > len(text) {
			return mangled
		}
		part := text[:size]
		if strings.HasPrefix(part, "_") && !strings.HasPrefix(part, "_$") {
			part = "_" + part
		}
		guarded, rest = append(strconv.AppendInt(guarded, int64(len(part)), 10), part...), text[size:]
	}
	return string(guarded) + rest
}
