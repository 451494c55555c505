package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/pdata/pprofile/pprofileotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/profsym/profsym/collector/internal/profilestest"
	"github.com/profsym/profsym/internal/base/testenv"
	"github.com/profsym/profsym/internal/locate/debuginfod/debuginfodtest"
)

const (
	raytraceID = "517257e442baf89db6a69b022fb60680fc5eea64"
	kernelID   = "bbff525a69fa031e2d3db5175c8c38f3e1cac58b"
	anyHash    = "0123456789abcdef0123456789abcdef"
)

func raytraceFrame(address uint64) profilestest.Frame {
	return profilestest.Frame{Mapping: profilestest.Mapping{Name: "raytrace", BuildID: raytraceID, HTLHash: anyHash}, Address: address}
}

// likeTheProfiler returns a message in which each byte of a small kernel is a leaf and a caller.
func likeTheProfiler() pprofile.Profiles {
	b := profilestest.NewBuilder().Process(1, "/opt/demo/raytrace")
	for offset := range uint64(0x5b) {
		kernel := profilestest.Frame{
			Mapping: profilestest.Mapping{Name: "vmlinux", BuildID: kernelID, HTLHash: anyHash}, Type: "kernel", Address: offset, Function: "schedule",
		}
		b.Sample(offset, kernel, kernel, raytraceFrame(0x201340+16*offset), profilestest.Frame{Type: "cpython", Function: "draw", File: "a.py", Line: 3})
	}
	return b.Profiles
}

func stacksOf(messages ...pprofile.Profiles) (stacks [][]profilestest.Location) {
	for _, message := range messages {
		for _, sample := range profilestest.Samples(message) {
			stacks = append(stacks, sample.Locations)
		}
	}
	return stacks
}

func TestRecordingGetsTheCommandsStacks(t *testing.T) {
	buildCommand(t)
	if !debuginfodtest.Isolate(t) {
		return
	}
	work, store := t.TempDir(), t.TempDir()
	for _, name := range []string{"demo/symbols/raytrace.debug", "kernel/vmlinux"} {
		content, err := os.ReadFile(repositoryPath("testdata/" + name))
		if err != nil {
			t.Fatal(err)
		}
		testenv.Write(t, filepath.Join(store, filepath.Base(name)), content)
	}
	recording, synthetic := filepath.Join(work, "recording.otlp"), filepath.Join(work, "synthetic.otlp")
	profsym(t, repositoryPath("testdata/demo/perf.data"), "-o", recording)
	encoded, err := new(pprofile.ProtoMarshaler).MarshalProfiles(likeTheProfiler())
	if err != nil {
		t.Fatal(err)
	}
	testenv.Write(t, synthetic, encoded)
	var messages, want []pprofile.Profiles
	for _, path := range []string{recording, synthetic} {
		profsym(t, path, "--symbol-path", store, "-o", path+".named.otlp")
		messages = append(messages, readMessages(t, path)...)
		want = append(want, readMessages(t, path+".named.otlp")...)
	}
	if named := "Scene::light"; strings.Contains(fmt.Sprint(stacksOf(messages...)), named) || !strings.Contains(fmt.Sprint(stacksOf(want...)), named) {
		t.Fatal("the command's output alone should have " + named)
	}

	grpcAddress, httpAddress, metricsAddress := freeAddress(t), freeAddress(t), freeAddress(t)
	_, metricsPort, _ := net.SplitHostPort(metricsAddress)
	replica := distribution(t, "--config", repositoryPath("collector/example.yaml"), "--config", fmt.Sprintf(`yaml:
receivers: {otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}}
processors: {profsym: {symbol_paths: [], debuginfod_urls: [%q], wait: 1m}}
service: {telemetry: {metrics: {readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: %s}}}}]}}}`,
		grpcAddress, httpAddress, debuginfodtest.Start(t, store, raytraceID, kernelID), metricsPort))
	start(t, replica, grpcAddress, httpAddress, metricsAddress)
	connection, err := grpc.NewClient(grpcAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	export := func(profiles pprofile.Profiles) codes.Code {
		own := pprofile.NewProfiles() // marshalling changes its input
		profiles.CopyTo(own)
		_, err := pprofileotlp.NewGRPCClient(connection).Export(t.Context(), pprofileotlp.NewExportRequestFromProfiles(own))
		return status.Code(err)
	}

	broken := likeTheProfiler()
	broken.Dictionary().StackTable().At(1).LocationIndices().SetAt(0, 9999)
	if overGRPC, overHTTP := export(broken), post(t, httpAddress, broken); overGRPC != codes.InvalidArgument || overHTTP != http.StatusBadRequest {
		t.Errorf("a bad index gives %v and %d", overGRPC, overHTTP)
	}
	for _, message := range messages {
		if code := export(message); code != codes.OK {
			t.Fatal(code)
		}
	}
	for _, message := range messages {
		if code := post(t, httpAddress, message); code != http.StatusOK {
			t.Fatal(code)
		}
	}
	metrics := get(t, "http://"+metricsAddress+"/metrics")
	for _, line := range []string{`frames\S*outcome="lines"\S* [1-9]`, `waits\S*outcome="answered"\S* [1-9]`, `open_bytes\S* [1-9]`, `downloads\S* 2\n`} {
		if !regexp.MustCompile(`\notelcol_processor_profsym_` + line).MatchString(metrics) {
			t.Errorf("no %s in\n%s", line, metrics)
		}
	}
	if err := replica.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := replica.Wait(); err != nil {
		t.Fatal(err)
	}
	got := readMessages(t, filepath.Join(replica.Dir, "profiles.jsonl"))
	if difference := cmp.Diff(stacksOf(slices.Concat(want, want)...), stacksOf(got...)); difference != "" {
		t.Errorf("the command's stacks (-) and the file exporter's (+):\n%s", difference)
	}
}

// perf.folded is what perf script and llvm-symbolizer say of the capture.
func TestCollectorsDecoderReadsWhatTheCommandWrites(t *testing.T) {
	buildCommand(t)
	folded, err := os.ReadFile(repositoryPath("testdata/demo/perf.folded"))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]int64{}
	for line := range strings.Lines(string(folded)) {
		stack, count, _ := strings.Cut(strings.TrimSpace(line), " ")
		_, stack, _ = strings.Cut(stack, ";") // after the thread's name
		samples, _ := strconv.ParseInt(count, 10, 64)
		want[stack] += samples
	}
	work := t.TempDir()
	bare, named, lines, namedLines := filepath.Join(work, "a"), filepath.Join(work, "b"), filepath.Join(work, "c"), filepath.Join(work, "d")
	capture, symbols := repositoryPath("testdata/demo/perf.data"), repositoryPath("testdata/demo/symbols")
	profsym(t, capture, "-f", "otlp", "-o", named, "--symbol-path", symbols)
	profsym(t, capture, "-f", "otlp", "-o", bare)
	encoded, err := new(pprofile.JSONMarshaler).MarshalProfiles(readMessages(t, bare)[0])
	if err != nil {
		t.Fatal(err)
	}
	profsym(t, testenv.Write(t, lines, encoded), "-f", "otlp", "-o", namedLines, "--symbol-path", symbols)
	for _, path := range []string{named, namedLines} {
		if difference := cmp.Diff(want, countSamples(readMessages(t, path)[0])); difference != "" {
			t.Errorf("perf's stacks (-) and those of %s (+):\n%s", path, difference)
		}
	}
}

// countSamples sums the profiles of the type "samples" by folded stack.
func countSamples(message pprofile.Profiles) map[string]int64 {
	for _, resource := range message.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			scope.Profiles().RemoveIf(func(p pprofile.Profile) bool {
				return message.Dictionary().StringTable().At(int(p.SampleType().TypeStrindex())) != "samples"
			})
		}
	}
	counts := map[string]int64{}
	for _, sample := range profilestest.Samples(message) {
		var names []string
		for _, location := range sample.Locations {
			for _, line := range location.Lines {
				names = append(names, line.SystemName)
			}
		}
		slices.Reverse(names)
		stack := strings.Join(names, ";")
		for _, value := range sample.Values().All() {
			counts[stack] += value
		}
		if sample.Values().Len() == 0 {
			counts[stack] += int64(sample.TimestampsUnixNano().Len())
		}
	}
	return counts
}

func TestKafkaComponentsTakeProfiles(t *testing.T) {
	output, err := distribution(t, "validate", "--config", `yaml:
receivers: {kafka: {brokers: ["127.0.0.1:9092"]}}
processors: {profsym: {}}
exporters: {kafka: {brokers: ["127.0.0.1:9092"]}}
service: {pipelines: {profiles: {receivers: [kafka], processors: [profsym], exporters: [kafka]}}}`).CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestWrongSettingStopsTheStart(t *testing.T) {
	output, err := distribution(t, "validate", "--config", repositoryPath("collector/example.yaml")).CombinedOutput() // not in its folder
	if err == nil || !strings.Contains(string(output), "symbol_paths") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestManifestHasTheDistributionsComponents(t *testing.T) {
	read := func(name string) string {
		content, err := os.ReadFile(repositoryPath("collector/" + name))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	manifest, goMod := read("manifest.yaml"), read("go.mod")
	components := regexp.MustCompile(`"(\S+/(?:receiver|processor|exporter|provider)/\w+)"`).FindAllStringSubmatch(read("cmd/otelcol-profsym/main.go"), -1)
	for _, component := range components {
		required := regexp.MustCompile(regexp.QuoteMeta(component[1]) + ` v\S+`).FindString(goMod)
		if required == "" || !strings.Contains(manifest, "gomod: "+required+"\n") {
			t.Errorf("the manifest lacks %s, which go.mod has as %q", component[1], required)
		}
	}
	if listed := strings.Count(manifest, "gomod: "); listed != len(components)+1 {
		t.Errorf("the manifest has %d modules, for %d components and the processor", listed, len(components))
	}
}
