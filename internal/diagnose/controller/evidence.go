package controller

import (
	"slices"
	"strings"

	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file scores each sort of evidence that a workload is the controller.

// candidate is a workload with the evidence for it.
type candidate struct {
	*Workload
	hint  Hint
	entry wellknown.Finalizer
	read  facts

	names  workloadNames
	access access
	leases []Lease

	// The points from the signals that can make it eligible.
	catalog, manager, driver, project, subject, labels int

	score    int
	evidence []string
}

func newCandidate(hint Hint, read facts, w *Workload) *candidate {
	c := &candidate{
		Workload: w, hint: hint, entry: hint.Entry(), read: read,
		names: w.names(), access: read.rules.access(w.Account(), hint.Resource),
		leases: lists.Where(read.leases, func(lease Lease) bool { return lease.heldBy(w.Object) }),
	}
	c.catalog, c.driver, c.labels = c.catalogPoints(), c.driverPoints(), c.labelPoints()
	c.project, c.subject = c.projectPoints(), c.subjectPoints()
	if hint.Named() && !c.lacksManagersWord() {
		c.manager = c.pointsAs(nameOf(hint.Manager))
		if read.sharedProgram && c.manager > 0 {
			c.manager = 1 + points(c.names.own.equals(nameOf(hint.Manager)), 1)
		}
	}

	c.add("the catalog", c.catalog)
	c.add("the field manager", c.managerPoints())
	c.add("the driver's name", c.driver)
	c.add("RBAC", c.accessPoints())
	c.add("its name", c.project+c.subject+points(c.namedForKind(), 2))
	c.add("the CRD's labels", c.labels)
	c.add("its Lease", c.leasePoints())
	c.score += points(c.names.own.hasRole(), 1)
	return c
}

func (c *candidate) add(signal string, points int) {
	if points > 0 {
		c.score += points
		c.evidence = append(c.evidence, signal)
	}
}

func points(holds bool, worth int) int {
	if holds {
		return worth
	}
	return 0
}

// decisive puts a workload that is known by name ahead of any that is not.
const decisive = 10

// pointsAs weighs how much the workload is called by a name. Its own name counts
// most, since workloads of one installation share images and ServiceAccounts.
func (c *candidate) pointsAs(known name) int {
	total := [...]int{unlike: 0, similar: 1, contained: 3, same: 5}[c.names.own.likeness(known)]
	total += points(anyHas(c.names.images, known...), 1) + points(bestLikeness(c.names.images, known) == same, 1)
	for _, names := range [][]name{c.names.programs, c.leaseManagers()} {
		total += [...]int{unlike: 0, similar: 0, contained: 1, same: 2}[bestLikeness(names, known)]
	}
	return total + points(bestLikeness(c.names.others, known) >= contained, 1)
}

func (c *candidate) leaseManagers() []name {
	var managers []name
	for _, lease := range c.leases {
		managers = append(managers, namesOf(Creator(lease.Object))...)
	}
	return managers
}

func (c *candidate) catalogPoints() int {
	best := 0
	for _, usual := range c.hint.usualNames() {
		shortened := c.names.own.hasRole() && c.names.own.likeness(usual) == contained
		if shortened || anyHas(c.names.all(), usual...) {
			best = max(best, decisive+c.pointsAs(usual))
		}
	}
	if best > 0 && c.isSidecar() {
		return decisive // the name fits every driver alike
	}
	return best
}

func (c *candidate) isSidecar() bool {
	return c.entry.Container != "" && anyHas(c.names.all(), nameOf(c.entry.Container)...)
}

func (c *candidate) managerPoints() int {
	manager := nameOf(c.hint.Manager)
	inProject := c.project > 0 || projectOf(c.hint.domain()) == ""
	switch {
	case c.manager > 0 && inProject:
		return decisive + c.manager
	case c.manager > 0:
		// It has nothing to do with the finalizer's project, so it may only have
		// applied a manifest.
		return (c.manager + 1) / 2
	case c.hint.statusManager != "":
		return c.pointsAs(nameOf(c.hint.statusManager))
	case c.hint.Named(), c.hint.isTool(c.hint.Manager):
		return 0
	}
	// Even "manager" tells a controller from the webhook beside it.
	runsIt := bestLikeness(slices.Concat(c.names.programs, c.names.images), manager) == same
	return points(runsIt, 1) + points(bestLikeness(c.leaseManagers(), manager) == same, 1)
}

// lacksManagersWord reports whether the manager shares a word with the finalizer
// or the group that the workload lacks. A project's other controller does.
func (c *candidate) lacksManagersWord() bool {
	subject := namesOf(c.hint.Finalizer, c.hint.Resource.Group)
	return slices.ContainsFunc(nameOf(c.hint.Manager).distinctive(), func(word string) bool {
		return anyHas(subject, word) && !c.hint.isKind(word) && word != projectOf(c.hint.domain()) && !anyHas(c.names.everything(), word)
	})
}

// isKind reports whether text is the kind's name, with or without a role.
func (h Hint) isKind(text string) bool {
	rest, begins := strings.CutPrefix(strings.Join(nameOf(text), ""), strings.ToLower(h.Resource.Kind))
	endsThere := singular(rest) == "" || isRole(rest)
	byKind := begins && endsThere
	return byKind || text == h.Resource.Name
}

// driverPoints weighs the signs that a sidecar serves the object's CSI driver.
// Sidecars name their Leases after it.
func (c *candidate) driverPoints() int {
	if c.hint.Driver == "" || !c.isSidecar() {
		return 0
	}
	driver := nameOf(c.hint.Driver)
	leads := slices.ContainsFunc(c.leases, func(lease Lease) bool { return nameOf(lease.Name).has(driver...) })
	if leads || anyHas(c.names.settings, driver...) {
		return decisive
	}
	words := lists.Where(driver.distinctive(), func(word string) bool { return word != "csi" && word != "driver" })
	if len(words) == 0 || !anyHas(c.names.everything(), words[0]) {
		return 0
	}
	return count(words, func(word string) bool { return anyHas(c.names.everything(), word) })
}

func (c *candidate) accessPoints() int {
	a := c.access
	return points(a.updates, 2) + points(c.specialist(), 2) + points(a.namesResource, 1) + points(a.status, 1) + points(a.finalizers, 1)
}

// specialist reports whether RBAC singles the workload out: it may update the
// kind by a rule that names the group, and a built-in kind is no sign by itself.
func (c *candidate) specialist() bool {
	telling := c.hint.Resource.Custom() || c.hint.inProject(c.access.groups)
	return c.access.namesGroup && telling
}

// inProject reports whether any of the API groups belongs to the finalizer's project.
func (h Hint) inProject(groups []string) bool {
	project := projectOf(h.domain())
	return slices.ContainsFunc(groups, func(group string) bool {
		sameProject := project != "" && projectOf(group) == project
		return sameProject || h.inDomain(group)
	})
}

func (h Hint) inDomain(group string) bool {
	return within(group, h.domain()) || within(h.domain(), group)
}

// projectPoints weighs the signs that the workload is part of the finalizer's project.
func (c *candidate) projectPoints() int {
	return points(c.namedForProject(), 1) + points(c.hint.inProject(c.access.groups), 1)
}

func (c *candidate) namedForProject() bool {
	project := projectOf(c.hint.domain())
	leads := slices.ContainsFunc(c.leases, func(lease Lease) bool { return nameOf(lease.Name).has(project) })
	return leads || anyHas(c.names.everything(), project)
}

// subjectPoints weighs what tells a project's controllers apart: the kind, and the
// labels of the finalizer's domain and of the group.
func (c *candidate) subjectPoints() int {
	const most = 2
	words := labelsOf(c.hint.domain())
	if !c.hint.guest() {
		words = slices.Concat(words, labelsOf(c.hint.Resource.Group), nameOf(c.hint.Resource.Kind))
	}
	slices.Sort(words)
	return min(most, count(slices.Compact(words), func(word string) bool { return anyHas(c.names.all(), word) }))
}

func (c *candidate) namedForKind() bool {
	return !c.hint.guest() && c.names.own.has(nameOf(c.hint.Resource.Kind).distinctive()...)
}

// labelPoints weighs the labels that say a CRD and a workload were installed together.
func (c *candidate) labelPoints() int {
	if c.hint.guest() {
		return 0
	}
	shares, names := false, false
	for key, value := range c.read.crdLabels {
		common := strings.HasSuffix(key, "managed-by") || strings.HasSuffix(key, "version") || key == "heritage"
		if common || len(nameOf(value).distinctive()) == 0 {
			continue
		}
		shares = shares || c.Labels[key] == value
		names = names || c.names.own.equals(nameOf(value))
	}
	return points(shares, 1) + points(names, 2)
}

func (c *candidate) leasePoints() int {
	return points(len(c.leases) > 0, 1) + points(c.leadsInDomain(), 1)
}

func (c *candidate) leadsInDomain() bool {
	return slices.ContainsFunc(c.leases, func(lease Lease) bool { return within(lease.Name, c.hint.domain()) })
}
