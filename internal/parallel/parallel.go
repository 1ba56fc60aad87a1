// Package parallel overlaps independent requests. Everything in it but
// [RunOrAbandon] joins its goroutines before it returns.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Default is how many requests are in flight unless the caller says otherwise.
// It hides a distant server's round trip and fits one HTTP/2 connection.
const Default = 50

// Each calls do for every item, at most limit at a time.
func Each[T any](limit int, items []T, do func(T)) {
	indexes(limit, len(items), func(i int) { do(items[i]) })
}

// Map returns do's result for every item, in the items' order, working on
// [Default] at a time.
func Map[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	indexes(Default, len(items), func(i int) { results[i] = do(items[i]) })
	return results
}

// Do runs the tasks, [Default] at a time.
func Do(tasks ...func()) {
	indexes(Default, len(tasks), func(i int) { tasks[i]() })
}

func indexes(limit, n int, do func(int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var workers sync.WaitGroup
	for range min(limit, n) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}
