package cache

import "github.com/kubegone/kubegone"

// Explainer returns the caller's explainer for a finalizer, or nil.
func (v *View) Explainer(finalizer string) kubegone.Explainer {
	explain, _ := v.reader.Explainer(finalizer).(kubegone.Explainer)
	return explain
}
