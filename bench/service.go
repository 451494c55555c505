//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// serviceTable measures bench/service, whose memory limit is 1 GiB.
func (b *bench) serviceTable() table {
	return table{"a service", "as named", "one goroutine, or one copy", []row{
		{"16 goroutines on ceph-osd and vmlinux", b.manyGoroutines},
		{"six copies of ceph-osd in turn", b.manyBinaries},
	}}
}

func (b *bench) service(arguments ...string) (command, error) {
	_, err := output("", "env", "CGO_ENABLED=0", "go", "build", "-o", b.path("service"), "github.com/profsym/profsym/bench/service")
	return command{words: slices.Concat([]string{b.path("service"), "-debug", b.debugFolder()}, arguments)}, err
}

func (b *bench) manyGoroutines() (many, one command, compare check, err error) {
	var binaries []string
	for _, t := range []target{ceph(), vmlinux()} {
		binary, list, err := b.addressList(t, 100000)
		if err != nil {
			return many, one, nil, err
		}
		binaries = append(binaries, binary, list)
	}
	many, err = b.service(append([]string{"-goroutines", "16"}, binaries...)...)
	one, _ = b.service(binaries...)
	checking, _ := b.service(append([]string{"-check", "-goroutines", "16"}, binaries...)...)
	return many, one, func() (string, error) { return output("", checking.words...) }, err
}

// manyBinaries links to ceph-osd's debug file under several names, each of which the store opens by itself.
func (b *bench) manyBinaries() (many, one command, compare check, err error) {
	_, list, err := b.addressList(ceph(), 100000)
	c, codeErr := b.readCode(ceph())
	if err := errors.Join(err, codeErr); err != nil {
		return many, one, nil, err
	}
	debug := filepath.Join(b.debugFolder(), ".build-id", c.buildID[:2], c.buildID[2:]+".debug")
	arguments := []string{"-in-turn", "-batches", "4"}
	for i := range 6 {
		link := b.path(fmt.Sprint("ceph-copy-", i))
		if err := errors.Join(os.RemoveAll(link), os.Symlink(debug, link)); err != nil {
			return many, one, nil, err
		}
		arguments = append(arguments, link, list)
	}
	many, err = b.service(arguments...)
	one, _ = b.service(arguments[:5]...)
	return many, one, func() (string, error) { return "", nil }, err
}
