package input

import (
	"bytes"
	"regexp"
)

// An Other is a kind of file that is no profile, but that users have beside their profiles.
type Other struct {
	Name   string // with its article
	Advice string // for a user who gave it as an input
}

// HTML is the name of a web page, which a flame graph is too.
const HTML = "an HTML page"

// RecognizeOther returns the kind of a file that begins with head, or the zero value.
func RecognizeOther(head []byte) Other {
	const giveAsSymbols = "give it with --symbol-path"
	begins := func(magics ...string) bool {
		for _, magic := range magics {
			if bytes.HasPrefix(head, []byte(magic)) {
				return true
			}
		}
		return false
	}
	// The expressions are compiled on use, which keeps them out of the program's start.
	matches := func(pattern string) bool { return regexp.MustCompile(`\A\x{feff}?\s*` + pattern).Match(head) }
	switch {
	case begins("\x7fELF", "\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xca\xfe\xba\xbe", "\xca\xfe\xba\xbf", "MZ\x90\x00", "MZx\x00"):
		return Other{"a binary", "give binaries with --symbol-path"}
	case begins("Microsoft C/C++ MSF 7.00\r\n"):
		return Other{"a PDB file", giveAsSymbols}
	case begins("MYSG\x01\x00", "GSYM\x00\x01"):
		return Other{"a GSYM file", giveAsSymbols}
	case begins("DTiJ\x01\x00", "JiTD\x00\x00"):
		return Other{"a jitdump", giveAsSymbols}
	case begins("PK\x03\x04"):
		return Other{"a zip archive", "unpack it and give the profile inside"}
	case begins("!<arch>\n", "\xed\xab\xee\xdb"):
		return Other{"a package or a static library", "give binaries with --symbol-path"}
	case begins("version https://git-lfs.github.com/spec/"):
		return Other{"a Git LFS pointer", "fetch the file itself with git lfs pull"}
	case matches(`MODULE \S+ \S+ [[:xdigit:]]{8,} `):
		return Other{"a Breakpad symbol file", giveAsSymbols}
	case matches(`[[:xdigit:]]{8,16} [A-Za-z] [A-Za-z_.$]\S*\s`):
		return Other{"a list of kernel symbols", "give it with --kallsyms"}
	case matches(`(?i:<!doctype html|<html|<head)`):
		return Other{HTML, "a download may have saved a login or error page in its place"}
	}
	return Other{}
}
