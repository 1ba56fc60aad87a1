package parallel

import "sync"

// Memo computes a value once for each key, however many goroutines ask for it.
// The zero value is ready to use.
type Memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() V
}

// Get returns the value for key, and calls compute only if it is the first to ask.
func (m *Memo[K, V]) Get(key K, compute func() V) V {
	m.mu.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil {
			m.values = map[K]func() V{}
		}
		value = sync.OnceValue(compute)
		m.values[key] = value
	}
	m.mu.Unlock()
	return value()
}
