package main

import (
	"context"
	"os"
	"path/filepath"
)

// Zone is a DNS provider: a system outside the cluster.
type Zone interface {
	Publish(ctx context.Context, host string) error
	// Withdraw fails with [io/fs.ErrNotExist] if there is no such record.
	Withdraw(ctx context.Context, host string) error
}

// folderZone keeps each record as a file, so that the example needs no account.
type folderZone string

func (z folderZone) Publish(_ context.Context, host string) error {
	return os.WriteFile(filepath.Join(string(z), host), []byte("CNAME gateway\n"), 0o600)
}

func (z folderZone) Withdraw(_ context.Context, host string) error {
	return os.Remove(filepath.Join(string(z), host))
}
