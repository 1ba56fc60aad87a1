package testcluster

// A reaper has no work on Windows, where the console passes Ctrl-C to the
// servers and everything else is left to Stop.
type reaper struct{}

func startReaper(string) (*reaper, error) { return &reaper{}, nil }

func (*reaper) setPIDs([]int) {}

func (*reaper) finish() {}
