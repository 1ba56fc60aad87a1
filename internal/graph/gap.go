package graph

import (
	"errors"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Gap is a kind that could not be read, so that edges may be missing.
type Gap struct {
	// Type is that of the missing edges. They lead from Of or, if they are Owns, from
	// any object in Namespace, which is empty for cluster-scoped owners. It is zero if
	// Of itself could not be read.
	Type      EdgeType
	Of        apiclient.ID
	Namespace string
	// Resource has only a group and a version if a whole API is down.
	Resource *apiclient.Resource
	Err      error
}

// GapCause is why a kind could not be read.
type GapCause int

const (
	// Slow is a server that was too slow, too busy or failing. Another try may succeed.
	Slow GapCause = iota
	// Broken is an aggregated API or a conversion webhook that is down, or data that
	// cannot be decoded.
	Broken
	// Forbidden is a kind that the caller may not read.
	Forbidden
	// Elsewhere is what a manager has installed in another cluster.
	Elsewhere
)

// ErrElsewhere is the error of a gap whose cause is Elsewhere.
var ErrElsewhere = errors.New("in what seems to be another cluster")

// Cause returns why the kind could not be read.
func (g Gap) Cause() GapCause {
	aggregatedAPIFails := g.Resource.MayBeAggregated() && !apiclient.Slow(g.Err)
	switch {
	case errors.Is(g.Err, ErrElsewhere):
		return Elsewhere
	case apiclient.KindOf(g.Err) == apiclient.Forbidden:
		return Forbidden
	case apiclient.Inconclusive(g.Err) && !aggregatedAPIFails:
		return Slow
	}
	return Broken
}
