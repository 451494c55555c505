package parallel

import "context"

// Blocking makes a call that may wait on another process for ever, and gives it up when the context ends.
// The call then goes on, so whatever it uses must not be used again.
func Blocking[T any](ctx context.Context, call func() (T, error)) (result T, err error) {
	type ending struct {
		result T
		err    error
	}
	if err := ctx.Err(); err != nil {
		return result, err
	}
	ended := make(chan ending, 1)
	go func() {
		result, err := call()
		ended <- ending{result, err}
	}()
	select {
	case e := <-ended:
		return e.result, e.err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}
