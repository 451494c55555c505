// Package evidence tests whether a file is the build that a profile ran, where no build ID says so.
// In the right file, a return address follows a call instruction. In another build, few do.
package evidence

import (
	"cmp"
	"context"
	"math"

	"github.com/profsym/profsym/internal/base/spans"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/internal/source/dwarf"
)

// maxAddresses is how many distinct return addresses are judged, spread over the whole file.
const maxAddresses = 1024

// A Verdict counts the distinct return addresses that follow a call, and those that do not.
type Verdict struct {
	Fit, Misfit int
	Run         int // the most misfits in a row, by address

	Leaves, Strays int // the sampled addresses that were tested, and those of them in the middle of an instruction
}

// Refutes reports whether the file is of another build. A few misfits are expected of the right one:
// a signal interrupts code anywhere, and a walk through code without frame pointers picks up junk.
// Those are scattered, while a small change to a program moves all the code in one stretch.
func (v Verdict) Refutes() bool {
	return v.Misfit >= 2 && 10*v.Misfit > v.Fit+v.Misfit || v.Run >= 4 && v.chanceOfRun() < 0.001 || v.hasStrays()
}

// IsClean reports whether nothing at all speaks against the file.
func (v Verdict) IsClean() bool { return v.Misfit == 0 && v.Strays == 0 }

// hasStrays reports whether more samples lie within instructions than data among the code explains.
func (v Verdict) hasStrays() bool { return v.Strays >= 3 && 200*v.Strays > v.Leaves }

// Proves reports whether chance cannot explain the fit. About one random x86 address in fifty follows a call.
func (v Verdict) Proves() bool {
	return v.Fit >= 3 && 20*v.Misfit <= v.Fit+v.Misfit && (v.Run < 2 || v.chanceOfRun() > 0.1) && 500*v.Strays <= v.Leaves
}

// chanceOfRun returns about how likely scattered misfits are to include such a run.
func (v Verdict) chanceOfRun() float64 {
	total := float64(v.Fit + v.Misfit)
	return total * math.Pow(float64(v.Misfit)/total, float64(v.Run))
}

// Compare orders the verdicts on two files, the better first.
func (v Verdict) Compare(other Verdict) int {
	switch {
	case v.Proves() && !other.Proves():
		return -1
	case other.Proves() && !v.Proves():
		return 1
	}
	return cmp.Compare(v.Misfit+v.Strays, other.Misfit+other.Strays)
}

// A Witness says of each of some sorted link-time addresses whether a call returns there.
type Witness func(ctx context.Context, returnAddresses []uint64) ([]dwarf.CallSite, error)

// Code is the witness of a file's instructions. Call it under mmap.Guard.
func Code(file *object.File) Witness {
	return func(_ context.Context, returnAddresses []uint64) ([]dwarf.CallSite, error) {
		sites := make([]dwarf.CallSite, len(returnAddresses))
		for i, address := range returnAddresses {
			sites[i] = callBefore(file, address)
		}
		return sites, nil
	}
}

// Judge tests link-time addresses of callers, which have been moved back into their calls. It reorders them.
func Judge(ctx context.Context, witness Witness, callers []uint64) (Verdict, error) {
	callers = spans.Sort(callers)
	step := (len(callers) + maxAddresses - 1) / maxAddresses
	var best Verdict
	// Most producers move back by one byte. Some do not move, some have it done twice, and some move by an instruction.
	for i, moved := range []uint64{1, 0, 2, 4} {
		var addresses []uint64
		for at := 0; at < len(callers); at += step {
			addresses = append(addresses, callers[at]+moved)
		}
		sites, err := witness(ctx, addresses)
		if err != nil {
			return best, err
		}
		verdict := count(addresses, sites)
		if i == 0 || verdict.Fit > best.Fit && (verdict.Misfit == 0 || verdict.Fit > 3+best.Fit) {
			best = verdict
		}
		if best.Fit >= best.Misfit && (best.Fit > 0 || len(callers) == 0) {
			break
		}
	}
	return best, nil
}

func count(returnAddresses []uint64, sites []dwarf.CallSite) (v Verdict) {
	const functionAlignment = 16
	unlisted, run := 0, 0
	for i, site := range sites {
		switch {
		case site == dwarf.CallFound:
			v.Fit++
			run = 0
		// Junk on a stack is mostly a pointer to a function, and so is a return address that the kernel set up.
		case site == dwarf.CallAbsent && returnAddresses[i]%functionAlignment != 0:
			v.Misfit++
			run++
			v.Run = max(v.Run, run)
		case site == dwarf.CallUnlisted:
			unlisted++
		}
	}
	// clang leaves out about a fifth of its calls, so only a large share says anything.
	if unlisted >= 4 && unlisted > 3*v.Fit {
		v.Misfit += unlisted
	}
	return v
}
