package logs

import (
	"path"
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

func (a *androidState) parse(l *line, body string) bool {
	if _, abi, found := strings.Cut(body, abiMark); found {
		a.arch = map[string]string{"arm'": "arm", "arm64'": "aarch64", "x86'": "i386", "x86_64'": "x86_64", "riscv64'": "riscv64"}[abi]
		return false
	}
	before, rest, _ := strings.Cut(body, " pc ")
	_, numeral, _ := cutLast(strings.TrimRight(before, " "), "#")
	number, err := strconv.ParseUint(numeral, 10, 24)
	if err != nil {
		return false
	}
	pc, rest, _ := strings.Cut(rest, " ")
	if !hasHexPrefix(pc) { // the Play Console adds one
		pc = "0x" + pc
	}
	offset, isHex := parseHex(pc)
	if !isHex || len(pc) < len("0x00000000") {
		return false
	}
	at := address{offset: offset}
	is64Bit := len(pc) > len("0x00000000")
	if is64Bit == strings.HasSuffix(a.arch, "64") { // else the header is that of another process
		at.arch = a.arch
	}
	rest = strings.TrimLeft(rest, " ")
	if before, id, found := cutLast(rest, idMark); found {
		id, closed := strings.CutSuffix(id, ")")
		if closed && consistsOf(id, hexDigits) {
			at.buildID = symbol.ParseBuildID(id)
		}
		rest = before
	}
	at.path, rest, _ = strings.Cut(rest, " (")
	rest = strings.TrimPrefix(strings.TrimPrefix(rest, "deleted)"), " (")
	if numeral, found := strings.CutPrefix(rest, "offset "); found {
		numeral, rest, _ = strings.Cut(numeral, ")")
		rest = strings.TrimPrefix(rest, " (")
		if strings.Contains(at.path, ".apk") { // old versions print any mapping's offset
			at.archiveOffset, _ = parseHex(numeral)
		}
	}
	l.form = androidFrame
	l.number = int(number)
	l.logName = androidFunction(rest)
	if isNativeFile(at.path) {
		l.address = at
	}
	return true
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

// isNativeFile tells a file with machine code from anonymous memory and Java's bytecode.
func isNativeFile(name string) bool {
	switch path.Ext(name) {
	case ".dex", ".vdex", ".jar":
		return false
	}
	return name != "" && name[0] != '<' && !strings.HasPrefix(name, "[anon") && !strings.HasPrefix(name, "/memfd:") && !strings.HasPrefix(name, "/dev/")
}
