package parallel

import "sync"

// Memo computes a value once for each key, however many goroutines ask for it.
// The zero value is ready to use.
type Memo[K comparable, V any] struct{ values sync.Map }

// Get returns the value for key, and calls compute only if it is the first to ask.
func (m *Memo[K, V]) Get(key K, compute func() V) V {
	value, _ := m.values.LoadOrStore(key, sync.OnceValue(compute))
	return value.(func() V)()
}
