//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	_ "go.opentelemetry.io/collector/config/configgrpc" // registers the compressors
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const exportMethod = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"

// rawCodec passes messages on as bytes.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }
func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = data
	return nil
}

// A setup is how a replica is configured.
type setup struct {
	processor string // its settings in YAML; empty for a replica without it
	in, out   string // the compression of what it gets, and of what it exports
}

// A replica is the distribution, between this program as the hosts and as the back end.
type replica struct {
	command    *exec.Cmd
	connection *grpc.ClientConn
	options    []grpc.CallOption
	backEnd    *grpc.Server
	metricsURL string
	exported   atomic.Int64 // bytes, before compression
}

func startReplica(program string, s setup) (*replica, error) {
	r := &replica{options: []grpc.CallOption{grpc.ForceCodec(rawCodec{}), grpc.WaitForReady(true)}}
	if s.in != "none" {
		r.options = append(r.options, grpc.UseCompressor(s.in))
	}
	r.backEnd = grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.MaxRecvMsgSize(64<<20), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var message []byte
		err := stream.RecvMsg(&message)
		r.exported.Add(int64(len(message)))
		return errors.Join(err, stream.SendMsg(new([]byte)))
	}))
	sink, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() { _ = r.backEnd.Serve(sink) }() // a failure shows as one of sending
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	address := fmt.Sprint("127.0.0.1:", ports[0])
	r.metricsURL = fmt.Sprintf("http://127.0.0.1:%d/metrics", ports[1])
	processors := "memory_limiter"
	if s.processor != "" {
		processors += ", profsym"
	}
	r.command = exec.Command(program, "--config", fmt.Sprintf(`yaml:
receivers: {otlp: {protocols: {grpc: {endpoint: %q}}}}
processors: {memory_limiter: {check_interval: 1s, limit_percentage: 80}, profsym: {%s}}
exporters: {otlp_grpc: {endpoint: %q, tls: {insecure: true}, compression: %s, timeout: 1m, sending_queue: {enabled: false}}}
service:
  telemetry: {metrics: {readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: %d}}}}]}, logs: {level: error}}
  pipelines: {profiles: {receivers: [otlp], processors: [%s], exporters: [otlp_grpc]}}`,
		address, s.processor, sink.Addr(), s.out, ports[1], processors))
	r.command.Stderr = os.Stderr
	r.command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	r.connection, err = grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	return r, r.command.Start()
}

func freePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (r *replica) stop() {
	r.connection.Close()
	_ = r.command.Process.Signal(os.Interrupt)
	_ = r.command.Wait()
	r.backEnd.Stop()
}

// send returns when the back end has the message.
func (r *replica) send(message []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	return r.connection.Invoke(ctx, exportMethod, &message, new([]byte), r.options...)
}

// cpu returns the user and system time that the replica has taken.
func (r *replica) cpu() time.Duration {
	const tick, utime, stime = 10 * time.Millisecond, 11, 12 // the fields count from after the program's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.command.Process.Pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(rest)
	user, _ := strconv.Atoi(fields[utime])
	system, _ := strconv.Atoi(fields[stime])
	return time.Duration(user+system) * tick
}

// metrics returns the values of the processor's series that match some patterns, or 0 for one that it lacks.
func (r *replica) metrics(patterns ...string) ([]float64, error) {
	response, err := http.Get(r.metricsURL)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	values := make([]float64, len(patterns))
	for i, pattern := range patterns {
		if match := regexp.MustCompile(`\notelcol_processor_profsym_` + pattern + `\S* (\S+)`).FindSubmatch(page); match != nil {
			values[i], _ = strconv.ParseFloat(string(match[1]), 64)
		}
	}
	return values, err
}

// mebibytes returns a field of the replica's /proc/PID/status.
func (r *replica) mebibytes(field string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.command.Process.Pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	kibibytes, _ := strconv.Atoi(strings.Fields(rest)[0])
	return kibibytes >> 10
}
