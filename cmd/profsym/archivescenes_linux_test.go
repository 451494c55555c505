package main

import (
	"testing"

	"github.com/google/pprof/profile"

	"github.com/profsym/profsym/internal/base/testenv"
)

// archiveScenes are scenes in which an archive under the symbol path gets damaged.
func archiveScenes(t *testing.T) (scenes []scene) {
	add := func(name string, archive, input []byte, flags, want string) {
		scenes = append(scenes, scene{files{"input": input, name: archive}, []string{name}, everyOutput("input", flags), want})
	}
	zipOf := func(f files, names ...string) []byte {
		data, err := zipped(names, func(name string) []byte { return f[name] })
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for _, name := range []string{
		"raytrace-dbgsym.deb", "raytrace-dbgsym.ddeb", "raytrace-debuginfo.rpm", "perf.data.tar.bz2", "raytrace.aab", "raytrace.debug.xz",
	} {
		add(name, testenv.Read(t, "archives/"+name), testenv.Read(t, "demo/pipe.data"), "-s .", "Sphere::intersect")
	}

	image, _ := across(0xffffffff81000000, 0x5b)
	input := profileOf(t, profile.Mapping{File: "[kernel.kallsyms]_text", Start: image[0], Limit: 1<<64 - 1}, image)
	add("linux.deb", testenv.Read(t, "archives/linux-image-dbg.deb"), input, "-s linux.deb --os-release 6.1.0-demo", "rotate")

	code, _ := across(0x7000340, 0x590)
	input = profileOf(t, profile.Mapping{File: "/data/app/demo/base.apk", Start: 0x7000000, Limit: 0x7001000, Offset: 4096}, code)
	add("base.apk", zipOf(demoSymbols(t), "raytrace", "raytrace.debug"), input, "-s .", "Sphere::intersect")

	perfMap := files{"perf-7.map": []byte("1000 40 compute\n")}
	add("maps.zip", zipOf(perfMap, "perf-7.map"), captureOfGeneratedCode("node"), "-s maps.zip", "compute")
	return scenes
}
