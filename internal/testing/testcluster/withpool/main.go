// Withpool runs a command, such as go test, with a pool of clusters that its
// test packages borrow in turn. It fails if the command does.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

func main() {
	err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "withpool:", err)
		os.Exit(1)
	}
}

func run(words []string) error {
	if len(words) == 0 {
		return errors.New("name a command to run")
	}
	// Ctrl-C reaches the command too, and its end stops the pool.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	dir, err := os.MkdirTemp("", "kubegone-pool-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "socket")
	pool, err := testcluster.StartPool(socket, os.Stderr)
	if err != nil {
		return err
	}
	defer pool.Stop()

	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), testcluster.PoolVariable+"="+socket)
	return cmd.Run()
}
