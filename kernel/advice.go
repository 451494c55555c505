package kernel

import (
	"cmp"
	"slices"

	"github.com/profsym/profsym/kernel/internal/ko"
	"github.com/profsym/profsym/symbol"
)

// This file completes each attempt with a cause and a remedy, since a report may show any one of them alone.

const (
	saveKallsyms = "on the recording machine, before it restarts, run `sudo cat /proc/kallsyms > kallsyms`, then pass --kallsyms kallsyms"
	unhide       = "if root gets zeros too, first run `sudo sysctl kernel.kptr_restrict=1`"
	nameRelease  = "pass --os-release with what `uname -r` prints on the recording machine"
)

// advise completes the attempts for the request's own binary.
func (j *job) advise() {
	switch j.Binary.Kind {
	case symbol.KernelModule:
		j.adviseModule(j.attempts, ko.Name(j.Binary.Name))
	case symbol.KernelJIT:
		j.complete(j.attempts, "the recording does not name this generated code, and no kallsyms of its boot was found", "record with perf as root")
	default:
		missing, lines := "neither a vmlinux nor a kallsyms of "+j.linux()+" was found", j.debugPackage("--vmlinux FILE or --sysroot DIR")
		if j.hasNames(symbol.RoleKallsyms) {
			missing = "no vmlinux of " + j.linux() + " was found"
		}
		if j.release == "" && j.Env.Kernel.BuildID == "" {
			missing, lines = "the recording does not say which kernel it is of", nameRelease+", or the kernel's file with --vmlinux"
		}
		j.complete(j.attempts, missing, lines)
	}
}

func (j *job) adviseModule(attempts []symbol.Attempt, name string) {
	missing, lines := "no "+name+".ko of "+j.linux()+" was found", j.debugPackage("--sysroot DIR, or the folder of your own module with --symbol-path")
	if j.release == "" {
		lines = nameRelease + ", or the folder of " + name + ".ko with --symbol-path"
	}
	j.complete(attempts, missing, lines)
}

func (j *job) linux() string {
	if j.release == "" {
		return "the recorded kernel"
	}
	return "Linux " + j.release
}

func (j *job) debugPackage(flags string) string {
	r := cmp.Or(j.release, "RELEASE")
	return "install the debug package of " + j.linux() + " (Debian: linux-image-" + r + "-dbg, Ubuntu: -dbgsym, Fedora: kernel-debuginfo), " +
		"or unpack it and pass " + flags
}

// hasNames reports whether a file of this role is in use.
func (j *job) hasNames(role symbol.Role) bool {
	return slices.ContainsFunc(j.attempts, func(a symbol.Attempt) bool { return a.Role == role && a.Used() })
}

// complete fills in what attempts leave open. Missing is the cause where nothing was found, lines the way to get lines.
func (j *job) complete(attempts []symbol.Attempt, missing, lines string) {
	named := j.hasNames(symbol.RoleKallsyms) || slices.ContainsFunc(attempts, symbol.Attempt.Used)
	for i := range attempts {
		a := &attempts[i]
		isList := a.Role == symbol.RoleKallsyms
		switch {
		case a.Outcome == symbol.OK, a.Remedy != "":
			continue
		case a.Outcome == symbol.NoDebugInfo && isList:
			a.Detail = because("a kallsyms or System.map has names but no source lines", a.Detail)
		case a.Outcome == symbol.NoDebugInfo:
			a.Detail = because("it is the right file, but has no debug info", a.Detail)
		case a.Outcome == symbol.FileNotFound && (a.Path == j.options.Kallsyms || a.Path == j.options.Vmlinux) && a.Detail == "":
			a.Outcome, a.Detail, a.Remedy = symbol.Unavailable, "there is no such file", "check the path that was given"
			continue
		case a.Outcome == symbol.FileNotFound, a.Outcome == symbol.NotInIndex:
			a.Detail = because(missing, a.Detail)
		case isList:
			a.Remedy = saveKallsyms + "; or " + lines
			continue
		}
		if a.Remedy = lines; !named {
			a.Remedy += "; for names alone, " + saveKallsyms
		}
	}
}

func because(cause, detail string) string {
	if detail == "" {
		return cause
	}
	return cause + " (" + detail + ")"
}
