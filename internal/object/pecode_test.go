package object

import "testing"

// The code is as llvm-mc assembles it.
func TestFollowCode(t *testing.T) {
	for _, c := range []struct {
		name, arch, code string
		want             uint64
	}{
		{"a short branch passes a return", "x86_64", "\x74\x01\xc3\xc3" + "\xc3", 4},
		{"a long one may be a tail call", "x86_64", "\x0f\x84\x01\x00\x00\x00\xc3" + "\xc3", 7},
		{"a call may not return", "i386", "\xe8\x00\x01\x00\x00" + "\xc3", 5},
		{"a cut instruction", "x86_64", "\x90" + "\xc5\xf8", 1},
		{"TBZ passes a return", "aarch64", "\x40\x00\x00\x36\xc0\x03\x5f\xd6\xc0\x03\x5f\xd6" + "\xc0\x03\x5f\xd6", 12},
		{"B may be a tail call", "aarch64", "\x01\x00\x00\x14" + "\xc0\x03\x5f\xd6", 4},
	} {
		if got := followCode([]byte(c.code), c.arch); got != c.want {
			t.Errorf("%s: the function has %d bytes, want %d", c.name, got, c.want)
		}
	}
}

func FuzzFollowCode(f *testing.F) {
	f.Add([]byte("\x74\x05\xc5\xf8\x77\x62\xf1\x7c\x48\x10\x00\xc4\xe2\x79\x18\x00\xc3"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, arch := range []string{"x86_64", "i386", "aarch64"} {
			if size := followCode(code, arch); size > uint64(len(code)) {
				t.Errorf("%s: the function has %d of %d bytes", arch, size, len(code))
			}
		}
	})
}
