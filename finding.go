package kubegone

// Finding is something that preflight saw coming.
type Finding struct {
	// Check is the name of the check that found it.
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Reason   Reason   `json:"reason"`
	// Object and Message read as one sentence, as in a [Blocker].
	Object  Ref    `json:"object"`
	Message string `json:"message"`
	Remedy  Remedy `json:"remedy"`
}

// String returns the finding as one sentence that is safe to print.
func (f Finding) String() string { return sentence(f.Object, f.Message) }

// Severity says whether a finding refuses the call.
type Severity string

const (
	// SeverityBlocking refuses the call: the delete is certain to be refused, or
	// would destroy what was not asked for.
	SeverityBlocking Severity = "Blocking"
	// SeverityWarning predicts a stall or a surprise. It refuses a strict call.
	SeverityWarning Severity = "Warning"
)

// Unseen is a request that failed, so that the answer is shorter than it
// could be.
type Unseen struct {
	Reason   Reason `json:"reason"`
	Verb     string `json:"verb"`
	Group    string `json:"group"`
	Resource string `json:"resource"`
	// Namespace is empty for a request across the cluster.
	Namespace string `json:"namespace"`
}
