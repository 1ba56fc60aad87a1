package testcluster

// An undertaker has no work on Windows, where the console passes Ctrl-C to the
// servers and everything else is left to Stop.
type undertaker struct{}

func startUndertaker(string) (*undertaker, error) { return &undertaker{}, nil }

func (*undertaker) entrust([]int) {}

func (*undertaker) dismiss() {}
