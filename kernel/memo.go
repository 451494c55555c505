package kernel

import "sync"

// A memo gives concurrent requests the same value for a key. The value guards its own content.
type memo[T any] struct {
	mu     sync.Mutex
	values map[string]T
}

// share returns the value that a key already has, or else stores and returns fresh.
func (m *memo[T]) share(key string, fresh T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, ok := m.values[key]; ok {
		return value
	}
	if m.values == nil {
		m.values = map[string]T{}
	}
	m.values[key] = fresh
	return fresh
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values = nil
}
