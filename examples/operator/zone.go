package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Provider is a DNS provider: a system outside the cluster.
type Provider interface {
	LogIn(ctx context.Context, token string) (Zone, error)
}

// Zone is the records of one account.
type Zone interface {
	Publish(ctx context.Context, host string) error
	// Withdraw fails with [fs.ErrNotExist] if there is no such record.
	Withdraw(ctx context.Context, host string) error
}

func isNoSuchRecord(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// folderProvider keeps each record as a file, so that the example needs no account. It takes
// any token that is not empty.
type folderProvider string

func (p folderProvider) LogIn(_ context.Context, token string) (Zone, error) {
	if token == "" {
		return nil, errors.New("the token is empty")
	}
	_, err := os.Stat(string(p))
	return p, err
}

func (p folderProvider) Publish(_ context.Context, host string) error {
	return os.WriteFile(filepath.Join(string(p), host), []byte("CNAME gateway\n"), 0o600)
}

func (p folderProvider) Withdraw(_ context.Context, host string) error {
	return os.Remove(filepath.Join(string(p), host))
}
