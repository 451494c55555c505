package logs

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// This file recognises the frames of Android's libunwindstack, in tombstones, logcat and ANR traces:
//
//	#01 pc ADDRESS  FILE (offset 0xOFFSET) (SYMBOL+DECIMAL) (BuildId: HEX)
//
// Each part in parentheses is optional. The address is a link-time one, and a caller's has been moved back already.

const abiMark = "ABI: '"

type androidState struct {
	arch string // from the last header
}

func (a *androidState) parse(body string) *line {
	if _, abi, found := strings.Cut(body, abiMark); found {
		a.arch = map[string]string{"arm'": "arm", "arm64'": "aarch64", "x86'": "i386", "x86_64'": "x86_64", "riscv64'": "riscv64"}[abi]
		return nil
	}
	before, rest, _ := strings.Cut(body, " pc ")
	_, numeral, _ := cutLast(strings.TrimRight(before, " "), "#")
	number, err := strconv.ParseUint(numeral, 10, 24)
	if err != nil {
		return nil
	}
	pc, rest, _ := strings.Cut(rest, " ")
	if !hasHexPrefix(pc) { // the Play Console adds one
		pc = "0x" + pc
	}
	offset, isHex := parseHex(pc)
	if !isHex || len(pc) < len("0x00000000") {
		return nil
	}
	at, function := parseAndroidPlace(strings.TrimLeft(rest, " "))
	at.offset = offset
	is64Bit := len(pc) > len("0x00000000")
	if is64Bit == strings.HasSuffix(a.arch, "64") { // else the header is that of another process
		at.arch = a.arch
	}
	l := &line{form: androidFrame, number: int(number), logName: function}
	switch {
	case at.path == "" || at.path[0] == '<': // <unknown>, <anonymous:7f00>
	case holdsNoNativeFile(at):
		l.logFile = at.path
	default:
		l.address = at
	}
	return l
}

// parseAndroidPlace reads what follows the address.
func parseAndroidPlace(s string) (at address, function string) {
	if before, id, found := cutLast(s, idMark); found {
		id, closed := strings.CutSuffix(id, ")")
		if closed && consistsOf(id, hexDigits) {
			at.buildID = symbol.ParseBuildID(id)
		}
		s = before
	}
	if before, rest, found := strings.Cut(s, "(offset "); found { // Android 9 has it before the file
		numeral, after, _ := strings.Cut(rest, ")")
		s = strings.TrimLeft(strings.TrimSuffix(before, " ")+after, " ")
		if strings.Contains(s, ".apk") { // old versions print any mapping's offset
			at.archiveOffset, _ = parseHex(numeral)
		}
	}
	at.path, s, _ = strings.Cut(strings.Replace(s, " (deleted)", "", 1), " (")
	return at, androidFunction(s)
}

// androidFunction returns the name in "SYMBOL+DECIMAL)", where an offset of 0 is left out.
func androidFunction(s string) string {
	s = strings.TrimSuffix(s, ")")
	if name, offset, _ := cutLast(s, "+"); consistsOf(offset, digits) {
		s = name
	}
	if s == "???" {
		return ""
	}
	return s
}

// holdsNoNativeFile reports whether an address is in Java's bytecode or in generated code.
func holdsNoNativeFile(at address) bool {
	switch path.Ext(at.path) {
	case ".dex", ".vdex", ".jar":
		return true
	case ".apk": // no library begins where the archive does
		return at.archiveOffset == 0 && at.buildID == ""
	}
	prefixes := []string{"[anon", "/memfd:jit-", "/memfd:/jit-", "/dev/"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(at.path, prefix) })
}
