// Fetch installs or builds the test cluster's programs, unless they are cached,
// and prints their folder. Run before go test, it keeps a long build from
// counting against the tests' timeout.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	dir, err := testcluster.Programs(ctx, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fetch:", err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
