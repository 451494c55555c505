package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/profsym/profsym/internal/base/testenv"
)

var (
	mutations    = flag.Int("mutations", 400, "how many damaged files TestMutations tries")
	mutationSeed = flag.Uint64("mutation-seed", 1, "the seed of TestMutations")
)

// files are contents by their paths.
type files map[string][]byte

// folder writes the files into a new folder.
func (f files) folder(t *testing.T) string {
	folder := t.TempDir()
	for name, content := range f {
		testenv.Write(t, filepath.Join(folder, name), content)
	}
	return folder
}

// A scene is a folder of sound files, and commands that read them.
type scene struct {
	files    files
	victims  []string // the files that get damaged
	commands []string
	want     string // printed by the first command while the files are sound
}

func TestMutations(t *testing.T) {
	skipUnderRaceDetector(t)
	t.Parallel()
	for kind, scenes := range allScenes(t) {
		t.Run(kind, func(t *testing.T) { mutate(t, scenes, *mutations/sceneKinds) })
	}
}

// mutate runs a command on each of count damaged copies of the scenes. The folder of a failed one is kept.
func mutate(t *testing.T, scenes []scene, count int) {
	var group errgroup.Group
	var changed atomic.Int64
	group.SetLimit(runtime.GOMAXPROCS(0))
	scenes = scenes[:min(len(scenes), count)]
	for _, s := range scenes {
		group.Go(func() error {
			if o := usualCaps().run(t, s.files.folder(t), s.commands[0]); o.fault != "" || o.status != 0 || !strings.Contains(o.stdout, s.want) {
				t.Errorf("%s does not print %q from a sound %s:\n%.500s%.500s", s.commands[0], s.want, s.victims[0], o.stdout, o.stderr)
			}
			return nil
		})
	}
	for number := range count {
		group.Go(func() error {
			v, s := vandal{rand.New(rand.NewPCG(*mutationSeed, uint64(number)))}, scenes[number%len(scenes)]
			damaged, victim, line := maps.Clone(s.files), pick(v, s.victims...), pick(v, s.commands...)
			for range pick(v, 1, 1, 2, 4) {
				damaged[victim] = v.damage(damaged[victim])
			}
			folder := damaged.folder(t)
			o := usualCaps().run(t, folder, line)
			if o.status != 0 {
				changed.Add(1)
			}
			if o.fault == "" {
				return os.RemoveAll(folder)
			}
			kept, err := os.MkdirTemp("", fmt.Sprint("mutation-", number, "-"))
			t.Errorf("with a damaged %s, %s:\ncd %s; %s\n%.1500s", victim, o.fault, kept, line, o.stderr)
			return cmp.Or(err, os.CopyFS(kept, os.DirFS(folder)))
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d cases in %d scenes, of which %d were refused", count, len(scenes), changed.Load())
}
