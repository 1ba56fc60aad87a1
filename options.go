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
	// DependentsUsual is the zero value. It looks at the known child kinds of
	// built-in workloads and Services, and at every listable kind for custom resources.
	DependentsUsual Dependents = ""
	// DependentsAll looks at every listable kind, for every target.
	DependentsAll Dependents = "All"
	// DependentsNone waits for nothing but the targets. A deletion still looks at the
	// usual dependents, to check that none is protected.
	DependentsNone Dependents = "None"
)
