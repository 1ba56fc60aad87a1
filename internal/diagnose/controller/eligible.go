package controller

import (
	"slices"
)

// This file rules out the workloads that cannot be the controller, whatever their score.

// eligible reports whether the workload could be the controller, if nothing fits better.
func (c *candidate) eligible() bool {
	otherDriver := c.hint.Driver != "" && c.isSidecar() && c.driver == 0
	switch {
	case otherDriver, c.isHelper(), c.entry.AddedByOthers && c.catalog == 0:
		return false
	case !c.access.updates:
		return c.lostItsRBAC()
	case c.identified():
		return true
	case c.entry.Hosted, c.entry.Container != "", c.managerIsAnother(), c.ofAnotherProject():
		return false
	case c.hint.guest():
		// A project may use two domains, but Kubernetes' own kinds are everybody's.
		ownOperator := c.specialist() && c.hint.Resource.Custom() && !within(c.hint.Resource.Group, "k8s.io") && !c.hint.Named()
		related := c.namedForProject() || slices.ContainsFunc(c.access.groups, c.hint.inDomain)
		ofProject := c.access.namesGroup && related
		fits := ownOperator || ofProject || c.wildcardFits()
		return len(c.entry.Workloads) == 0 && fits
	}
	return c.specialist() || c.wildcardFits()
}

// identified reports whether the catalog or the manager names the workload. A
// loose likeness needs RBAC's support.
func (c *candidate) identified() bool {
	loose := c.names.own.likeness(nameOf(c.hint.Manager)) == similar && c.manager == 1
	supported := !loose || c.access.namesGroup
	byManager := c.manager > 0 && supported
	return c.catalog > 0 || byManager
}

// wildcardFits reports whether a workload that may update anything has more than
// that to show.
func (c *candidate) wildcardFits() bool {
	own, project := c.names.own, projectOf(c.hint.domain())
	if own.overlaps(c.hint.domainLabels()) || c.leadsInDomain() {
		return true
	}
	forGroup := c.hint.Resource.Custom() && own.overlaps(labelsOf(c.hint.Resource.Group))
	weaker := slices.ContainsFunc(c.names.all(), c.hint.namedFor) || c.labels > 0
	inProject := c.namedForProject() || project == ""
	weakerCounts := weaker && !c.hint.Named()
	resembles := forGroup || weakerCounts
	return inProject && resembles
}

// isHelper reports whether the workload is the webhook or the like of a controller
// whose ServiceAccount and name it shares.
func (c *candidate) isHelper() bool {
	word := c.names.own.helperWord()
	wanted := slices.Concat(c.hint.usualNames(), namesOf(c.hint.Manager, c.hint.Finalizer, c.hint.Resource.Group, c.hint.Resource.Kind))
	return word != "" && !anyHas(wanted, word)
}

// managerIsAnother reports whether the manager, which does not name the workload,
// shows that somebody else added the finalizer.
func (c *candidate) managerIsAnother() bool {
	manager := nameOf(c.hint.Manager)
	if !c.hint.Named() {
		// A program writes its Lease under the same default name as its finalizers.
		writers := c.leaseManagers()
		callsItself := slices.ContainsFunc(writers, func(writer name) bool { return bestLikeness(c.names.all(), writer) == same })
		return manager.hasRole() && len(manager) == 1 && callsItself && bestLikeness(slices.Concat(writers, c.names.all()), manager) == unlike
	}
	leftALease := slices.ContainsFunc(c.read.unheld, func(lease Lease) bool { return Creator(lease.Object) == c.hint.Manager })
	// A name that is neither a controller's nor the project's may be a person's script.
	aController := manager.hasRole() || manager.overlaps(labelsOf(c.hint.domain())) || manager.overlaps(labelsOf(c.hint.Resource.Group))
	anotherController := aController && c.unrelated() && !c.hint.isKind(c.hint.Manager)
	return leftALease || c.lacksManagersWord() || anotherController
}

// unrelated reports whether only RBAC ties the workload to the finalizer.
func (c *candidate) unrelated() bool { return !c.namedForProject() && c.subject == 0 && c.labels == 0 }

// ofAnotherProject reports whether the workload is named for kinds of its own, and
// only integrates with this one, as a scheduler or an autoscaler does.
func (c *candidate) ofAnotherProject() bool {
	return c.unrelated() && slices.ContainsFunc(c.access.groups, func(group string) bool {
		return group != c.hint.Resource.Group && !c.hint.inProject([]string{group}) && c.names.own.overlaps(labelsOf(group))
	})
}

// lostItsRBAC reports whether a workload that no rule lets update the kind is
// named so much like the controller that it has to be it.
func (c *candidate) lostItsRBAC() bool {
	own, known := c.names.own, c.hint.usualNames()
	if c.manager > 0 {
		known = append(known, nameOf(c.hint.Manager))
	}
	for _, other := range known {
		runsIt := bestLikeness(slices.Concat(c.names.programs, c.names.containers), other) == same
		alike := runsIt || own.endsIn(other)
		alikeInRole := other.hasRole() && alike
		if own.equals(other) || alikeInRole {
			return true
		}
	}
	// One that writes other kinds has its RBAC, and other work.
	a := c.access
	writesBlindly := a.writes && !a.reads
	writesOthers := len(a.groups) > 0 || writesBlindly
	otherWork := writesOthers && !a.status && !a.finalizers
	isNamed := c.manager > 0 || c.catalog > 0
	byManager := own.hasRole() && isNamed
	if len(own.distinctive()) == 0 {
		own = slices.Concat(nameOf(c.Namespace), own)
	}
	byDomain := !c.hint.Named() && !c.entry.Hosted && len(c.hint.usualNames()) == 0 && c.hint.namedFor(own)
	namedLikeIt := byManager || byDomain
	return !otherWork && namedLikeIt
}
