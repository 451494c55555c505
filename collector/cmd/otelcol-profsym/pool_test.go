package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/profsym/profsym/collector/internal/profilestest"
)

// A backEnd takes what the replicas export. When the doomed replica has been seen often enough, it
// kills it in the middle of a request, which it does not keep: only the sender's retry can bring those samples.
type backEnd struct {
	doomed *exec.Cmd

	mu       sync.Mutex
	requests map[string]int    // by replica
	stacks   map[uint64]string // by timestamp
}

const requestsBeforeKill = 10

func (b *backEnd) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	profiles, err := new(pprofile.ProtoUnmarshaler).UnmarshalProfiles(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	replica := request.Header.Get("Replica")
	b.requests[replica]++
	if replica == "doomed" && b.requests[replica] > requestsBeforeKill {
		_ = b.doomed.Process.Kill()
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for _, sample := range profilestest.Samples(profiles) {
		b.stacks[sample.TimestampsUnixNano().At(0)] = sample.Locations[0].String()
	}
}

func (b *backEnd) holds(condition func() bool) func() bool {
	return func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return condition()
	}
}

func TestNoSampleIsLostWithAReplica(t *testing.T) {
	var downloads atomic.Int64
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		downloads.Add(1)
		http.ServeFile(w, request, repositoryPath("testdata/demo/symbols/raytrace.debug"))
	}))
	defer store.Close()
	received := &backEnd{requests: map[string]int{}, stacks: map[uint64]string{}}
	sink := httptest.NewServer(received)
	defer sink.Close()

	cache := t.TempDir()
	var pool []string
	for _, name := range []string{"survivor", "doomed"} {
		address := freeAddress(t)
		replica := distribution(t, "--config", fmt.Sprintf(`yaml:
receivers: {otlp: {protocols: {grpc: {endpoint: %q}}}}
processors: {profsym: {debuginfod_urls: [%q], cache_dir: %q, wait: 1m}}
exporters: {otlp_http: {endpoint: %q, headers: {Replica: %s}, compression: none, sending_queue: {enabled: false}}}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {profiles: {receivers: [otlp], processors: [profsym], exporters: [otlp_http]}}`, address, store.URL, cache, sink.URL, name))
		start(t, replica, address)
		pool = append(pool, address)
		received.mu.Lock()
		received.doomed = replica // the last
		received.mu.Unlock()
	}
	address := freeAddress(t)
	sender := distribution(t, "--config", fmt.Sprintf(`yaml:
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters:
  otlp_grpc:
    endpoint: pool:///replicas:4317
    balancer_name: round_robin
    tls: {insecure: true}
    retry_on_failure: {initial_interval: 20ms}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {profiles: {receivers: [otlp], exporters: [otlp_grpc]}}`, address))
	sender.Env = append(sender.Env, poolVariable+"="+strings.Join(pool, " "))
	start(t, sender, address)

	sent := 0
	send := func() {
		b := profilestest.NewBuilder().Process(1, "/opt/demo/raytrace")
		for range 5 {
			b.Sample(uint64(sent), raytraceFrame(0x20168b))
			sent++
		}
		if code := post(t, address, b.Profiles); code != http.StatusOK {
			t.Fatal(code)
		}
	}
	allArrived := received.holds(func() bool { return len(received.stacks) == sent })
	killed := received.holds(func() bool { return received.requests["doomed"] > requestsBeforeKill })
	send()
	eventually(t, "the first samples", allArrived) // one replica has now filled the cache
	eventually(t, "the kill", func() bool {
		for range 10 {
			send()
		}
		return killed()
	})
	for range 50 {
		send()
	}
	eventually(t, "all samples", allArrived)

	received.mu.Lock()
	defer received.mu.Unlock()
	for timestamp := range uint64(sent) {
		if stack := received.stacks[timestamp]; stack != "Scene::light raytrace.cc:52 < Scene::trace raytrace.cc:64" { // as llvm-symbolizer says
			t.Fatalf("sample %d of %d has the stack %q", timestamp, sent, stack)
		}
	}
	if downloads.Load() != 1 {
		t.Errorf("two replicas with one cache made %d requests for one file", downloads.Load())
	}
}
