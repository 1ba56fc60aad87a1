package controller

import (
	"cmp"
	"slices"
)

// facts are what was read for one search.
type facts struct {
	workloads []*Workload
	rules     *Rules
	leases    []Lease
	// unheld are the Leases that no workload in the cluster holds or held.
	unheld    []Lease
	crdLabels map[string]string
	// sharedProgram says that several workloads run a program of the manager's name.
	sharedProgram bool
}

// weigh returns the workloads with the most evidence, of those that could be the
// controller at all.
func weigh(hint Hint, read facts) Search {
	var (
		search        Search
		all, eligible []*candidate
	)
	read.sharedProgram = count(read.workloads, func(w *Workload) bool { return bestLikeness(w.names().programs, nameOf(hint.Manager)) == same }) > 1
	for _, w := range read.workloads {
		c := newCandidate(hint, read, w)
		all = append(all, c)
		switch {
		case c.eligible():
			eligible = append(eligible, c)
		case c.specialist():
			search.Rejected = append(search.Rejected, w)
		}
	}
	if len(eligible) == 0 {
		return search
	}
	slices.SortStableFunc(eligible, func(a, b *candidate) int { return cmp.Compare(b.score, a.score) })
	best := eligible[0]
	for _, c := range eligible {
		if c.score == best.score {
			search.Found = append(search.Found, c.Workload)
		}
	}
	for _, c := range all {
		if c.isSiblingOf(best) && !slices.Contains(search.Found, c.Workload) {
			search.Siblings = append(search.Siblings, c.Workload)
		}
	}
	const clearLead = 2
	leads := len(eligible) == 1 || best.score-eligible[1].score >= clearLead
	// The manager settles less if it fits several, or if another is named for the kind.
	fitsSeveral := read.sharedProgram && len(eligible) > 1
	rivalled := fitsSeveral || slices.ContainsFunc(eligible, (*candidate).namedForKind)
	contested := rivalled && best.catalog == 0 && !best.namedForKind()
	search.Certain, search.Evidence = leads && !contested && best.convincing(), best.evidence
	return search
}

// convincing reports whether both a name and RBAC point at the workload.
func (c *candidate) convincing() bool {
	unknownDriver := c.isSidecar() && c.hint.Driver != "" && c.driver < decisive
	ownNames := append([]name{c.names.own}, slices.Concat(c.names.programs, c.names.containers, c.leaseManagers())...)
	known := c.identified() && slices.ContainsFunc(ownNames, c.hint.knownAs)
	namedForIt := !c.hint.Named() && len(c.entry.Workloads) == 0 && c.specialist() && c.names.own.hasRole() && c.subject+c.labels > 0
	named := known || namedForIt
	return c.access.updates && !unknownDriver && named
}

// isSiblingOf reports whether the workload may remove a finalizer that best has added. That
// is ruled out if the catalog names the remover, or if best is itself named as a controller.
func (c *candidate) isSiblingOf(best *candidate) bool {
	settled := best.catalog > 0 || best.names.own.hasRole()
	related := c.Namespace == best.Namespace && c.project > 0
	return !settled && related && c.access.updates && c.names.own.hasRole() && !c.isHelper()
}
