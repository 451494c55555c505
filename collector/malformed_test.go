package collector

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/profsym/profsym/collector/internal/profilestest"
)

// everyIndex is a message with each kind of index. Its build ID is a string_value_strindex.
const everyIndex = `{
	"resourceProfiles": [{"scopeProfiles": [{"profiles": [{
		"sampleType": {"typeStrindex": 4, "unitStrindex": 4}, "periodType": {"typeStrindex": 4, "unitStrindex": 4}, "attributeIndices": [1],
		"samples": [{"stackIndex": 1, "attributeIndices": [1], "linkIndex": 1, "values": ["1"]}]
	}]}]}],
	"dictionary": {
		"stringTable": ["", "raytrace", "process.executable.build_id.gnu", "517257e442baf89db6a69b022fb60680fc5eea64", "x"],
		"attributeTable": [{}, {"keyStrindex": 2, "unitStrindex": 4, "value": {"stringValueStrindex": 3}},
			{"value": {"arrayValue": {"values": [{"stringValueStrindex": 4}]}}}, {"value": {"kvlistValue": {"values": [{"keyStrindex": 4}]}}}],
		"linkTable": [{}, {}],
		"mappingTable": [{}, {"filenameStrindex": 1, "attributeIndices": [1]}],
		"functionTable": [{}, {"nameStrindex": 4, "systemNameStrindex": 4, "filenameStrindex": 0}],
		"locationTable": [{}, {"mappingIndex": 1, "address": "2102923", "attributeIndices": [1], "lines": [{"functionIndex": 1}]}],
		"stackTable": [{}, {"locationIndices": [1]}]
	}
}`

func decode(t testing.TB, text string) pprofile.Profiles {
	t.Helper()
	profiles, err := new(pprofile.JSONUnmarshaler).UnmarshalProfiles([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return profiles
}

func encode(t testing.TB, profiles pprofile.Profiles) string {
	t.Helper()
	own := pprofile.NewProfiles() // marshalling changes its input
	profiles.CopyTo(own)
	text, err := new(pprofile.JSONMarshaler).MarshalProfiles(own)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEachBadIndexFailsItsRequestAlone(t *testing.T) {
	r := start(t, withPaths(demoSymbols))
	broken := []string{strings.Replace(everyIndex, `["", `, `["first", `, 1)}
	for _, at := range regexp.MustCompile(`(?i)ind(?:ex|ices)": \[?(\d)`).FindAllStringSubmatchIndex(everyIndex, -1) {
		for _, index := range []int{-1, 5} {
			broken = append(broken, fmt.Sprint(everyIndex[:at[2]], index, everyIndex[at[3]:]))
		}
	}
	if len(broken) != 1+2*22 {
		t.Fatalf("%d cases", len(broken))
	}
	for _, text := range broken {
		profiles := decode(t, text)
		err := r.ConsumeProfiles(t.Context(), profiles)
		if !consumererror.IsPermanent(err) || status.Code(err) != codes.InvalidArgument || encode(t, profiles) != encode(t, decode(t, text)) {
			t.Errorf("%v for %s", err, text)
		}
	}
	r.expect(decode(t, everyIndex), inLightSaid)
	r.expect(pprofile.NewProfiles())
}

func FuzzProcessor(f *testing.F) {
	kernel := mapping{Name: "vmlinux", BuildID: "bbff525a69fa031e2d3db5175c8c38f3e1cac58b", HTLHash: anyHash}
	for _, seed := range []pprofile.Profiles{
		decode(f, everyIndex),
		message([]frame{{Mapping: kernel, Type: "kernel", Address: 5, Function: "schedule"}, {Mapping: raytrace(), Address: inLight}}),
	} {
		encoded, err := new(pprofile.ProtoMarshaler).MarshalProfiles(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(encoded)
	}
	r := start(f, withPaths(demoSymbols, "../testdata/kernel"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		profiles, err := new(pprofile.ProtoUnmarshaler).UnmarshalProfiles(encoded)
		if err != nil {
			return
		}
		samples := profiles.SampleCount()
		if r.ConsumeProfiles(t.Context(), profiles) != nil {
			return
		}
		if err := r.ConsumeProfiles(t.Context(), profiles); err != nil || profiles.SampleCount() != samples {
			t.Fatalf("its own output has %d of %d samples, and gives %v", profiles.SampleCount(), samples, err)
		}
		d := profiles.Dictionary()
		if !slices.Contains([]int{d.StackTable().Len(), d.FunctionTable().Len(), d.StringTable().Len()}, 0) {
			profilestest.Stacks(profiles) // it follows every index
		}
	})
}
