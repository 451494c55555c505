package kernel

import (
	"cmp"
	"slices"

	"github.com/profsym/profsym/kernel/internal/ko"
	"github.com/profsym/profsym/symbol"
)

// This file completes each attempt with a cause and a remedy, since a report may show any one of them alone.

const (
	saveKallsyms = "run `sudo cat /proc/kallsyms > kallsyms` on the recording machine before it restarts, and pass --kallsyms kallsyms"
	unhide       = "if root gets zeros too, first run `sudo sysctl kernel.kptr_restrict=1`"
	nameRelease  = "pass --os-release with what `uname -r` prints on the recording machine"
)

// advise completes the attempts for the request's own binary.
func (j *job) advise() {
	switch {
	case j.bySymbol && j.release == "" && j.Binary.BuildID == "" && j.Env.Kernel.BuildID == "":
		j.complete(j.attempts, "the log does not say which kernel it is of", nameRelease+", or the kernel's file with --vmlinux", "")
	case j.Binary.Kind == symbol.KernelModule:
		j.adviseModule(j.attempts, ko.Name(j.Binary.Name))
	case j.Binary.Kind == symbol.KernelJIT:
		j.complete(j.attempts, "the recording does not name this generated code, and no kallsyms of its boot was found", saveKallsyms, "")
	case j.release == "" && j.Env.Kernel.BuildID == "" && !found(j.attempts, symbol.RoleObject, symbol.OK):
		j.complete(j.attempts, "the recording does not say which kernel it is of", nameRelease+", or the kernel's file with --vmlinux", saveKallsyms)
	default:
		j.adviseFile(j.attempts, "vmlinux", j.debugPackage()+", or pass --vmlinux FILE")
	}
}

func (j *job) adviseModule(attempts []symbol.Attempt, name string) {
	forLines := j.debugPackage()
	if j.release == "" {
		forLines = nameRelease
	}
	j.adviseFile(attempts, name+".ko", forLines+"; for a module of your own, build it with -g and pass its folder with --symbol-path")
}

func (j *job) adviseFile(attempts []symbol.Attempt, file, forLines string) {
	linux := "Linux " + j.release
	if j.release == "" {
		linux = "the recorded kernel"
	}
	switch {
	case j.bySymbol: // a log has the names, so a kallsyms would add nothing
		j.complete(attempts, "no "+file+" with debug info was found for "+linux, forLines, "")
	case found(attempts, symbol.RoleObject, symbol.OK):
		j.complete(attempts, "some addresses lie outside "+file+", as in a module that was loaded later, and only a kallsyms of that boot names them", saveKallsyms, "")
	case found(attempts, symbol.RoleObject, symbol.NoDebugInfo), found(j.attempts, symbol.RoleKallsyms, symbol.NoDebugInfo):
		j.complete(attempts, "no "+file+" with debug info was found for "+linux, forLines, "")
	default:
		j.complete(attempts, "neither "+file+" nor a kallsyms was found for "+linux, forLines, saveKallsyms)
	}
}

func (j *job) debugPackage() string {
	return "install the kernel's debug package (Debian: linux-image-" + cmp.Or(j.release, "RELEASE") +
		"-dbg; Ubuntu: -dbgsym; Fedora: kernel-debuginfo) or pass it with --symbol-path"
}

func found(attempts []symbol.Attempt, role symbol.Role, outcome symbol.Outcome) bool {
	return slices.ContainsFunc(attempts, func(a symbol.Attempt) bool { return a.Role == role && a.Outcome == outcome })
}

// complete fills in what attempts leave open. Missing is the cause to give where a place was empty.
// ForNames is a lesser remedy than best, or empty if there is none.
func (j *job) complete(attempts []symbol.Attempt, missing, best, forNames string) {
	remedy := best
	if forNames != "" {
		remedy += "; for names alone, " + forNames
	}
	for i := range attempts {
		a := &attempts[i]
		if a.Outcome == symbol.OK || a.Remedy != "" {
			continue
		}
		a.Remedy = remedy
		if a.Role == symbol.RoleKallsyms && a.Outcome != symbol.FileNotFound && forNames != "" {
			a.Remedy = forNames + "; or, for lines too, " + best
		}
		switch isList := a.Role == symbol.RoleKallsyms; {
		case a.Outcome == symbol.NoDebugInfo && isList:
			a.Detail = join("it has names but no source lines", a.Detail)
			if remedy == saveKallsyms {
				a.Remedy = j.debugPackage()
			}
		case a.Outcome == symbol.NoDebugInfo:
			a.Detail = join("it is the right file, but has no debug info", a.Detail)
		case a.Outcome == symbol.FileNotFound && (a.Path == j.options.Kallsyms || a.Path == j.options.Vmlinux) && a.Detail == "":
			a.Outcome, a.Detail, a.Remedy = symbol.Unavailable, "there is no such file", "check the path that was given"
		case a.Outcome == symbol.FileNotFound, a.Outcome == symbol.NotInIndex:
			a.Detail = join(missing, a.Detail)
		}
	}
}

func join(cause, detail string) string {
	if detail == "" {
		return cause
	}
	return cause + "; " + detail
}
