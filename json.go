package kubegone

import "encoding/json"

// MarshalJSON writes the result with empty arrays in place of null.
func (r Result) MarshalJSON() ([]byte, error) {
	type plain Result
	r.Findings, r.Unseen, r.Stages = orEmpty(r.Findings), orEmpty(r.Unseen), orEmpty(r.Stages)
	rows := make([]Row, len(r.Objects))
	for i, row := range r.Objects {
		row.Blockers = withoutNulls(row.Blockers)
		rows[i] = row
	}
	r.Objects = rows
	return json.Marshal(plain(r))
}

func withoutNulls(blockers []Blocker) []Blocker {
	copied := make([]Blocker, len(blockers))
	for i, b := range blockers {
		b.Causes = withoutNulls(b.Causes)
		copied[i] = b
	}
	return copied
}

func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
