//go:build !amd64 || purego

package inflate

func hasAssembly() bool { return false }

func decodeAssembly(t *tables, src *byte, position uint64, dst *byte, out, limit int) (uint64, int) {
	return decodePortable(t, src, position, dst, out, limit)
}
