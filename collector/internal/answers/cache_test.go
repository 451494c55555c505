package answers

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/profsym/profsym/symbol"
)

const wait = 2 * time.Second

// A store is a resolver whose binaries are named after their quality: "lines" or "names". It lacks all others.
type store struct {
	mu             sync.Mutex
	delay          map[string]time.Duration // by name; "" is for the binaries that it lacks
	quality        map[string]string        // by name, where that is not the name itself
	asked          int                      // addresses
	running, crowd int
}

func (s *store) Resolve(ctx context.Context, requests ...symbol.Request) ([]symbol.Result, error) {
	request := requests[0]
	s.mu.Lock()
	name := request.Binary.Name
	quality, delay := name, s.delay[name]
	if other, ok := s.quality[name]; ok {
		quality = other
	}
	if quality != "lines" && quality != "names" {
		delay = s.delay[""]
	}
	s.asked += len(request.Addresses)
	s.running++
	s.crowd = max(s.crowd, s.running)
	s.mu.Unlock()
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.running--
	s.mu.Unlock()
	result := symbol.Result{Frames: make([][]symbol.Frame, len(request.Addresses)), Attempts: []symbol.Attempt{{Outcome: symbol.FileNotFound}}}
	for i, a := range request.Addresses {
		function := fmt.Sprint("f", a.Value-request.Mappings[0].Start)
		switch quality {
		case "lines":
			result.Frames[i], result.Attempts[0].Outcome = []symbol.Frame{{LinkageName: function, File: "a.c", Line: 7}}, symbol.OK
		case "names":
			result.Frames[i], result.Attempts[0].Outcome = []symbol.Frame{{LinkageName: function}}, symbol.NoDebugInfo
		}
	}
	return []symbol.Result{result}, ctx.Err()
}

func (s *store) set(name, quality string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quality = map[string]string{name: quality}
}

func request(name string, addresses ...uint64) symbol.Request {
	r := symbol.Request{Binary: symbol.Binary{Name: name, BuildID: "1234"}, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}}
	for _, address := range addresses {
		r.Addresses = append(r.Addresses, symbol.Address{Value: address, Weight: 1})
	}
	return r
}

// expect fills a batch, and checks its answers, shown as "f1:7 ? f3:0", and how long it waited.
func expect(t *testing.T, c *Cache, want string, wantTime time.Duration, requests ...symbol.Request) Wait {
	t.Helper()
	var b Batch
	start := time.Now()
	outcome := c.Fill(t.Context(), &b, requests)
	var shown []string
	for _, result := range b.Results() {
		for _, frames := range result.Frames {
			lines, _ := b.Answer(frames)
			if len(lines) == 0 {
				shown = append(shown, "?")
			} else {
				shown = append(shown, fmt.Sprintf("%s:%d", lines[0].Function.Value().Name.Value(), lines[0].Line))
			}
		}
	}
	if got := strings.Join(shown, " "); got != want || time.Since(start) != wantTime {
		t.Errorf("got %q after %v, want %q after %v", got, time.Since(start), want, wantTime)
	}
	return outcome
}

// inBubble runs a test under a clock that moves only when everything waits.
func inBubble(t *testing.T, s *store, limit int64, wait time.Duration, test func(t *testing.T, c *Cache)) {
	synctest.Test(t, func(t *testing.T) {
		c := New(s, limit, wait)
		defer c.Close()
		test(t, c)
	})
}

func TestEachAddressIsLookedUpOnce(t *testing.T) {
	s := &store{delay: map[string]time.Duration{"lines": time.Second}}
	inBubble(t, s, 1<<20, wait, func(t *testing.T, c *Cache) {
		var batches sync.WaitGroup
		for range 10 {
			batches.Go(func() { expect(t, c, "f1:7 f2:7", time.Second, request("lines", 1, 2)) })
		}
		batches.Wait()
		expect(t, c, "f2:7 f3:7", time.Second, request("lines", 2, 3))
		time.Sleep(time.Hour)
		if outcome := expect(t, c, "f3:7 f1:7", 0, request("lines", 3, 1)); outcome.Needed || s.asked != 3 {
			t.Errorf("%+v after asking for %d addresses", outcome, s.asked)
		}
	})
}

func TestBatchGoesOnWhileTheLoadContinues(t *testing.T) {
	s := &store{delay: map[string]time.Duration{"lines": time.Minute}}
	inBubble(t, s, 1<<20, wait, func(t *testing.T, c *Cache) {
		if outcome := expect(t, c, "? f5:0", wait, request("lines", 1), request("names", 5)); !outcome.GaveUp {
			t.Errorf("%+v", outcome)
		}
		time.Sleep(time.Second)
		expect(t, c, "?", 0, request("lines", 1)) // the load is known to be slow
		time.Sleep(time.Minute)
		expect(t, c, "f1:7", 0, request("lines", 1))
	})
}

func TestWithoutWaitingLoadsStillBegin(t *testing.T) {
	inBubble(t, &store{delay: map[string]time.Duration{"lines": time.Millisecond}}, 1<<20, 0, func(t *testing.T, c *Cache) {
		expect(t, c, "?", 0, request("lines", 1))
		time.Sleep(time.Second)
		expect(t, c, "f1:7", 0, request("lines", 1))
	})
}

func TestBetterFilesReplaceAnswers(t *testing.T) {
	s := &store{}
	inBubble(t, s, 1<<20, wait, func(t *testing.T, c *Cache) {
		expect(t, c, "? ?", 0, request("app", 1, 2))
		s.set("app", "names")
		expect(t, c, "?", 0, request("app", 3)) // the miss still stands
		time.Sleep(recheckIncomplete)
		expect(t, c, "f1:0 f2:0", 0, request("app", 1, 2))
		s.set("app", "lines")
		time.Sleep(recheckIncomplete)
		expect(t, c, "f1:7", 0, request("app", 1))
		expect(t, c, "f2:7", 0, request("app", 2))
		s.set("app", "gone")
		expect(t, c, "f1:7 ?", 0, request("app", 1, 9))
		expect(t, c, "f2:7", 0, request("app", 2))
	})
}

func TestAnAnswerServesOnlyTheCodeItWasOf(t *testing.T) {
	s := &store{}
	inBubble(t, s, 1<<20, wait, func(t *testing.T, c *Cache) {
		twice := request("lines", 105, 105)
		twice.Mappings = []symbol.Mapping{{Start: 100}, {Start: 50}}
		twice.Addresses[1].Mapping = 1
		expect(t, c, "f5:7 f55:7", 0, twice)
		expect(t, c, "f5:7 f55:7", 0, twice)

		withoutID := request("app", 1)
		withoutID.Binary.BuildID = ""
		s.set("app", "lines")
		expect(t, c, "f1:7", 0, withoutID)
		s.set("app", "names")
		expect(t, c, "f1:0", 0, withoutID)
	})
}

func TestFloodIsBoundedAndSparesFoundBinaries(t *testing.T) {
	const limit = 1 << 20
	s := &store{delay: map[string]time.Duration{"": time.Minute}}
	inBubble(t, s, limit, wait, func(t *testing.T, c *Cache) {
		expect(t, c, "f1:7", 0, request("lines", 1))
		for round := range 3 {
			var flood []symbol.Request
			for i := range 2 * maxLookups {
				flood = append(flood, request(fmt.Sprint("unknown", round, "-", i), 1))
			}
			c.Fill(t.Context(), &Batch{}, flood)
		}
		synctest.Wait()
		if s.crowd != maxLookups {
			t.Errorf("%d lookups ran at once", s.crowd)
		}
		expect(t, c, "f2:7", 0, request("lines", 2))
		time.Sleep(time.Hour)
		synctest.Wait()
		asked := s.asked
		expect(t, c, "f1:7 f2:7", 0, request("lines", 1, 2))
		if s.asked != asked || c.Size() > limit || len(c.entries) > limit/1000 {
			t.Errorf("%d addresses were asked again; %d entries take %d bytes", s.asked-asked, len(c.entries), c.Size())
		}
	})
}

func TestAnswersStayWithinTheLimit(t *testing.T) {
	const limit = 64 << 10
	inBubble(t, &store{}, limit, wait, func(t *testing.T, c *Cache) {
		var largest int64
		for address := range uint64(1000) {
			expect(t, c, fmt.Sprintf("f%d:7", address), 0, request("lines", address))
			largest = max(largest, c.Size())
		}
		if largest > limit || largest < limit/2 {
			t.Errorf("the cache took up to %d bytes", largest)
		}
	})
}
