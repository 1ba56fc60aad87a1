package kubegone

// Propagation says what happens to the dependents of a deleted object. The
// zero value means [Background].
type Propagation string

const (
	// Background removes the owner at once; the garbage collector then removes
	// its dependents, and the call waits for those it recorded.
	Background Propagation = "Background"
	// Foreground keeps the owner until its blocking dependents are gone. It never
	// ends if a controller keeps rebuilding them.
	Foreground Propagation = "Foreground"
	// Orphan leaves the dependents in place.
	Orphan Propagation = "Orphan"
)

// Dependents says where a call looks for the objects that its targets own.
type Dependents string

const (
	// DependentsUsual is the zero value. It looks at the known child kinds of
	// built-in workloads and Services, and at every listable kind for custom resources.
	DependentsUsual Dependents = ""
	// DependentsAll looks at every listable kind, for every target.
	DependentsAll Dependents = "All"
	// DependentsNone does not look, so nothing but the targets is waited for.
	DependentsNone Dependents = "None"
)
