package binaries

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/binaries/evidence"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

func TestALogMustSpeakForASystemLibrary(t *testing.T) {
	file, err := object.Open(testenv.Path("logs/x86_64/libtill.so"), object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	logged := regexp.MustCompile(`libtill.so\(\+(\w+)\)`).FindSubmatch(testenv.Read(t, "logs/glibc.txt"))
	returnAddress, _ := strconv.ParseUint(string(logged[1]), 0, 64)
	call, noCall := []uint64{returnAddress - 1}, []uint64{returnAddress + 8}

	const system = "/usr/lib/libtill.so"
	for name, c := range map[string]struct {
		path      string
		origin    locate.Origin
		space     symbol.Space
		addresses []uint64
		callers   evidence.Verdict
		want      bool
	}{
		"no evidence":           {system, locate.OnThisMachine, symbol.LinkTime, noCall, evidence.Verdict{}, true},
		"one call":              {system, locate.OnThisMachine, symbol.LinkTime, call, evidence.Verdict{}, false},
		"one call by chance":    {system, locate.OnThisMachine, symbol.LinkTime, slices.Concat(call, noCall), evidence.Verdict{}, true},
		"an exported symbol":    {system, locate.OnThisMachine, symbol.SymbolOffset, noCall, evidence.Verdict{}, false},
		"a build with one move": {system, locate.OnThisMachine, symbol.SymbolOffset, call, evidence.Verdict{Fit: 2, Misfit: 1}, true},
		"the user's file":       {system, locate.InSymbolPath, symbol.LinkTime, noCall, evidence.Verdict{}, false},
		"not the system's":      {"/opt/demo/libtill.so", locate.OnThisMachine, symbol.LinkTime, noCall, evidence.Verdict{}, false},
	} {
		request := symbol.Request{Binary: symbol.Binary{Name: c.path}, Mappings: []symbol.Mapping{{Space: c.space}}}
		found := candidate{Namesake: locate.Namesake{File: file, Origin: c.origin}, verdict: c.callers}
		if isStranger(t.Context(), found, request, c.addresses) {
			t.Errorf("%s: refused for a profile", name)
		}
		request.Env.FromLog = true
		if got := isStranger(t.Context(), found, request, c.addresses); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
