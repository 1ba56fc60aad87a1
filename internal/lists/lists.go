// Package lists has the functions on slices that the standard library lacks.
package lists

import "slices"

// Where returns a new slice of the items that keep accepts, or nil if there are none.
func Where[S ~[]T, T any](items S, keep func(T) bool) S {
	var kept S
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// GroupBy gathers the items that have the same key, in order of appearance.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, known := index[k]
		if !known {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Without returns a new slice of the items that drop does not accept.
func Without[S ~[]T, T any](items S, drop func(T) bool) S {
	return Where(items, func(item T) bool { return !drop(item) })
}

// All reports whether every item passes a test.
func All[T any](items []T, test func(T) bool) bool {
	for _, item := range items {
		if !test(item) {
			return false
		}
	}
	return true
}

// None reports whether no item passes a test.
func None[T any](items []T, test func(T) bool) bool { return !slices.ContainsFunc(items, test) }

// Map returns the result of convert for each item.
func Map[T, R any](items []T, convert func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = convert(item)
	}
	return results
}

// Distinct returns the first of each value.
func Distinct[T comparable](values []T) []T {
	return DistinctBy(values, func(value T) T { return value })
}

// DistinctBy leaves out each item whose key an earlier one has.
func DistinctBy[T any, K comparable](items []T, key func(T) K) []T {
	return Map(GroupBy(items, key), func(same []T) T { return same[0] })
}
