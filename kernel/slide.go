package kernel

import (
	"fmt"
	"slices"

	"github.com/profsym/profsym/internal/binaries/evidence"
	"github.com/profsym/profsym/kernel/internal/kallsyms"
	"github.com/profsym/profsym/symbol"
)

// This file compares what the recording says of the core kernel's place with what a file says.

// maxImage is more than any kernel takes in memory.
const maxImage = 256 << 20

// slide returns how far KASLR moved the kernel from where a file has it, if the recording's anchor tells.
func (j *job) slide(marks kallsyms.Landmarks) (uint64, bool) {
	recorded, inFile := j.Env.Kernel.AnchorAddress, marks[j.Env.Kernel.Anchor] // a remapped profile has it at 0
	if inFile == 0 {
		return 0, false
	}
	return recorded - inFile, true
}

// slideByLength finds the anchor that a mapping does not name, if it is just as long as a part of the kernel.
func (j *job) slideByLength(marks kallsyms.Landmarks) (uint64, bool) {
	for _, m := range j.Mappings {
		for _, anchor := range []string{"_text", "_stext"} {
			slide := m.Start - marks[anchor]
			if marks[anchor] != 0 && endsAtSymbol(m) && (m.Limit-slide == marks["_etext"] || m.Limit-slide == marks["_edata"]) {
				return slide, true
			}
		}
	}
	return 0, false
}

// endsAtSymbol reports whether the kernel's mapping ends at _etext or _edata, as perf has it.
// Other recorders and old versions end it at or just before some page, which says nothing.
func endsAtSymbol(m symbol.Mapping) bool {
	const pageSize = 4096
	return m.Start != 0 && m.Limit-m.Start-1 < maxImage && (m.Limit+1)%pageSize > 1
}

// recordedEnd returns the end of the mapping that begins at the anchor, if that is a symbol's address.
// Of several such mappings, the longer ones were stretched.
func (j *job) recordedEnd() (end uint64, known bool) {
	if k := j.Env.Kernel; k.End != 0 {
		return k.End, endsAtSymbol(symbol.Mapping{Start: k.AnchorAddress, Limit: k.End})
	}
	for _, m := range j.Mappings {
		if j.Binary.Kind == symbol.KernelImage && m.Start == j.Env.Kernel.AnchorAddress && endsAtSymbol(m) && (!known || m.Limit < end) {
			end, known = m.Limit, true
		}
	}
	return end, known
}

// checkBuild returns why a file cannot be of the recorded kernel, or else whether its size proves that it is.
func (j *job) checkBuild(marks kallsyms.Landmarks) (proven bool, err error) {
	if proven, err = j.checkExtent(marks); proven || err != nil {
		return proven, err
	}
	slide, anchored := j.slide(marks)
	if !anchored || marks["_etext"] == 0 {
		return false, nil
	}
	inData := 0
	for _, a := range j.Addresses {
		if at := a.Value - slide; marks["_etext"] <= at && at < marks["_sinittext"] {
			inData++
		}
	}
	// A stack may hold a few stray values.
	if inData > 4 && inData > len(j.Addresses)/20 {
		return false, fmt.Errorf("it is of another build of the kernel: %d of the recorded addresses would lie in its data", inData)
	}
	return false, nil
}

// checkExtent compares the size of the recorded kernel with a file's. Two builds hardly ever agree in it.
func (j *job) checkExtent(marks kallsyms.Landmarks) (proven bool, err error) {
	slide, anchored := j.slide(marks)
	end, known := j.recordedEnd()
	if !anchored || !known || marks["_etext"] == 0 {
		return false, nil
	}
	switch end -= slide; {
	case end == marks["_etext"], end == marks["_edata"], end == marks["_end"]:
		return true, nil
	// A list of code alone cannot tell where the data ends, but that is not right behind the code.
	case end > marks["_etext"]+(marks["_etext"]-marks[j.Env.Kernel.Anchor])/8 && marks["_edata"] == 0:
		return false, nil
	case j.Env.Kernel.End != 0:
	// Converters stretch the mapping over the addresses that lie beyond it, as in init code and late modules.
	case marks["_sinittext"] < end && end <= marks["_einittext"], marks["_end"] != 0 && end > marks["_end"],
		slices.ContainsFunc(j.Addresses, func(a symbol.Address) bool { return a.Value-slide == end-1 && a.Value-slide >= marks["_etext"] }):
		return false, nil
	}
	return false, fmt.Errorf("it is of another build of the kernel: none of its parts ends %#x bytes after %s, as the recorded one does",
		end-marks[j.Env.Kernel.Anchor], j.Env.Kernel.Anchor)
}

// distance returns how far b has the kernel from where a has it, and whether the two can be of one build.
func distance(a, b kallsyms.Landmarks) (by uint64, known, sameBuild bool) {
	for _, name := range []string{"_stext", "_text", "_etext", "_sinittext", "_einittext"} {
		if a[name] == 0 || b[name] == 0 {
			continue
		}
		if known && b[name]-a[name] != by {
			return 0, false, false
		}
		by, known = b[name]-a[name], true
	}
	return by, known, true
}

// inCode counts the addresses that lie in a file's code as they are, and those just past it. A kernel
// that was moved by less than its length still overlaps its old place, but then leaves some of the latter.
func (j *job) inCode(marks kallsyms.Landmarks) (inside, past int) {
	start, end := max(marks["_text"], marks["_stext"]), marks["_etext"]
	for _, address := range j.Addresses {
		switch at := address.Value; {
		case start <= at && at < end, marks["_sinittext"] <= at && at < marks["_einittext"]:
			inside++
		case at >= end && at-end < end-start:
			past++
		}
	}
	return inside, past
}

// slideByEvidence tries each place that KASLR could have chosen, and takes the one where the return addresses follow calls.
func (j *job) slideByEvidence(image *vmlinux) (slide uint64, found bool) {
	const alignment = 2 << 20 // CONFIG_PHYSICAL_ALIGN on x86-64, and MIN_KIMG_ALIGN on arm64
	var callers []uint64
	for _, a := range j.Addresses {
		if a.Caller {
			callers = append(callers, a.Value)
		}
	}
	if len(callers) == 0 {
		return 0, false
	}
	// Modules lie apart from the core kernel, which holds most callers and so the median.
	slices.Sort(callers)
	median, start := callers[len(callers)/2], max(image.marks["_text"], image.marks["_stext"])
	var best, second evidence.Verdict
	for inFile := start + (median-start)%alignment; inFile < image.marks["_etext"] && inFile-start < maxImage; inFile += alignment {
		var moved []uint64
		for _, caller := range callers {
			if image.holdsCode(caller - (median - inFile)) {
				moved = append(moved, caller-(median-inFile))
			}
		}
		verdict, _ := image.binary.Judge(j.ctx, moved) // an error leaves no evidence
		switch {
		case verdict.Fit > best.Fit:
			best, second = verdict, best
			slide = median - inFile
		case verdict.Fit > second.Fit:
			second = verdict
		}
	}
	// The kernel rewrites some of its calls at boot, so more misfits are allowed than in a program.
	switch {
	case best.Fit <= 2*second.Fit || best.Fit < 2*best.Misfit:
		return 0, false
	case best.Fit < 3:
		j.doubt(image.Path, "placed by very few return addresses: the recording does not say where the kernel lay")
	}
	return slide, true
}
