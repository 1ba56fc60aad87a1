package kubegone

// Propagation says what happens to the dependents of a deleted object. The
// zero value means [PropagationBackground].
type Propagation string

const (
	// PropagationBackground removes the owner at once; the garbage collector then
	// removes its dependents, and the call waits for those it recorded.
	PropagationBackground Propagation = "Background"
	// PropagationForeground keeps the owner until its blocking dependents are gone.
	// It never ends if a controller keeps rebuilding them.
	PropagationForeground Propagation = "Foreground"
	// PropagationOrphan leaves the dependents in place.
	PropagationOrphan Propagation = "Orphan"
)

// Dependents says where a call looks for the objects that its targets own.
type Dependents string

const (
	// DependentsAll looks at every kind that can be listed: in the target's namespace, or
	// in the whole cluster if it is cluster-scoped. The zero value means the same.
	DependentsAll Dependents = "All"
	// DependentsUsual is the quick search. For a built-in kind it looks only at the kinds
	// that it usually owns, so a keep marker on any other dependent goes unseen.
	DependentsUsual Dependents = "Usual"
	// DependentsNone waits for no dependent. A deletion still looks at every kind, to
	// show what goes and to check that none of it is protected.
	DependentsNone Dependents = "None"
)
