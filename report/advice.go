package report

import (
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/jit"
	"github.com/profsym/profsym/symbol"
)

// A runtimeAdvice says how a runtime is made to describe the code that it generates.
type runtimeAdvice struct {
	runtime          symbol.Runtime
	perfMap, jitdump string // jitdump is empty if the runtime's has no lines
}

// adviceFor returns the advice for some runtimes or, if none is known, for all.
func adviceFor(runtimes []symbol.Runtime) []runtimeAdvice {
	all := []runtimeAdvice{
		{symbol.RuntimeNode, "node --perf-basic-prof", "node --perf-prof"},
		{symbol.RuntimePython, "python -X perf", ""},
		{symbol.RuntimeJava, "jcmd PID Compiler.perfmap", "java -agentpath:libperf-jvmti.so"},
		{symbol.RuntimeDotNet, "DOTNET_PerfMapEnabled=1", ""},
	}
	return slices.DeleteFunc(all, func(a runtimeAdvice) bool { return len(runtimes) > 0 && !slices.Contains(runtimes, a.runtime) })
}

// withRuntime completes the advice to write a perf map with the way to do it.
func withRuntime(remedy string, runtimes []symbol.Runtime) string {
	if !strings.HasSuffix(remedy, jit.WriteMap) {
		return remedy
	}
	var ways []string
	for _, advice := range adviceFor(runtimes) {
		ways = append(ways, advice.perfMap)
	}
	return remedy + ": " + strings.Join(ways, ", ")
}

// forJITLines returns "" where no runtime could give lines.
func forJITLines(runtimes []symbol.Runtime) string {
	var ways []string
	for _, advice := range adviceFor(runtimes) {
		if advice.jitdump != "" {
			ways = append(ways, advice.jitdump)
		}
	}
	if len(ways) == 0 {
		return ""
	}
	return "for lines, have the runtime write a jitdump with them (" + strings.Join(ways, ", ") + "), and record with perf record -k mono"
}

// isFromDistribution reports whether a binary lay where a Linux distribution's packages put theirs.
func isFromDistribution(binary symbol.Binary) bool {
	under := func(folder string) bool { return strings.HasPrefix(binary.Name, folder) }
	return binary.Kind == symbol.UserFile &&
		slices.ContainsFunc([]string{"/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/bin/", "/sbin/", "/lib/", "/lib64/"}, under)
}

const (
	debugPackage = "its distribution's debug package (-dbgsym, -dbg or -debuginfo)"
	debuginfod   = "or let --debuginfod-url fetch it from the distribution's server"
)

// forStripped advises on a binary that was found without debug info.
func forStripped(binary symbol.Binary) string {
	if object.IsWindowsName(binary.Name) {
		return "give its PDB with --symbol-path or --symbol-server, or build with debug info and record again"
	}
	if isFromDistribution(binary) {
		return "install " + debugPackage + ", or give that or the debug file with --symbol-path; " + debuginfod
	}
	return "give the debug file with --symbol-path or --debuginfod-url, or build with -g and record again"
}

// forMissing advises on a binary of which no file was found.
func forMissing(binary symbol.Binary) string {
	switch {
	case object.IsWindowsName(binary.Name) && binary.BuildID == "":
		return "give the binary and its PDB with --symbol-path"
	case object.IsWindowsName(binary.Name):
		return "give its PDB with --symbol-path, or let --symbol-server fetch it"
	}
	if isFromDistribution(binary) && binary.BuildID != "" { // nothing else tells which release it was
		return "give the binary or " + debugPackage + " with --symbol-path, or the recording machine's root with --sysroot; " + debuginfod
	}
	if isFromDistribution(binary) { // a debug package names its files by build ID
		return "give the binary itself or its package with --symbol-path, or the recording machine's root with --sysroot"
	}
	return "give the binary or its debug file with --symbol-path, or the recording machine's root with --sysroot"
}

// diagnoseCgo explains the frames of a Go program that Go's own table, which no flag strips, does not cover.
func diagnoseCgo(u symbol.Usage) (cause, remedy string) {
	remedy = "link without -ldflags='-s -w', or give such a build's file with --symbol-path"
	if u.Named < u.Frames {
		return "only its Go code describes itself; linking with -s loses the names and lines of its C code", remedy
	}
	return "only its Go code describes itself; its C code lost its lines to -w, or was built without -g", remedy
}
