// Tally has nested inlined calls, a closure and generic code. Tests build it, since a Go program is too large to keep.
package main

type counter struct{ total int }

func (c *counter) add(n int) {
	c.total += clamp(n)
}

//go:noinline
func sum[T int | int8](values []T) int {
	var c counter
	for _, v := range values {
		c.add(int(v))
	}
	return c.total
}

func main() {
	each := func(n int) { println(sum([]int{n, fromC(n)}), sum([]int8{int8(n)})) }
	for n := 0; n < 3; n++ {
		defer each(n)
	}
}
