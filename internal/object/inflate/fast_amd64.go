//go:build !purego

package inflate

import "golang.org/x/sys/cpu"

func hasAssembly() bool { return cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasAVX2 }

// decodeAssembly is decodePortable for out >= maxDistance, where no match can begin too early.
//
//go:noescape
func decodeAssembly(t *tables, src *byte, position uint64, dst *byte, out, limit int) (newPosition uint64, newOut int)
