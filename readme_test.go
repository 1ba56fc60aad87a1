package kubegone_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/manifest"
	"github.com/kubegone/kubegone/report"
)

func uninstall(ctx context.Context, client *kubegone.Client, paths []string) (*kubegone.Result, error) {
	release, err := manifest.Load(paths, manifest.Options{Namespace: "shop"})
	if err != nil {
		return kubegone.ResultOf(err), err
	}
	log := report.NewLog(os.Stderr)
	defer log.Stop()
	return delete.Objects(ctx, client, release.Targets(), delete.Options{Timeout: time.Minute, Progress: log.Progress})
}

func publish(result *kubegone.Result, junit io.Writer) (exitCode int, err error) {
	err = errors.Join(report.Text(os.Stdout, result, report.Options{}), report.JUnit(junit, result, report.Options{}))
	return result.Status.ExitCode(), err
}

// The teardown of a build whose manifest is missing. No cluster is contacted.
func Example() {
	client, err := kubegone.New(&rest.Config{Host: "https://127.0.0.1:0"})
	if err != nil {
		fmt.Println(err)
		return
	}

	result, _ := uninstall(context.Background(), client, []string{"shop.yaml"})

	fmt.Println(publish(result, io.Discard))
	// Output:
	// error: invalid input: shop.yaml: no such file or directory
	// 2 <nil>
}
