// Jenkins tears down what a build deployed, within one time limit, and leaves a
// JUnit report however it ends:
//
//	teardown -n build-42 -timeout 3m -junit teardown.xml deploy/
//
// With an approval step, one run writes a plan, and a later one is bound by it:
//
//	teardown -n staging -write-plan plan.json deploy/
//	teardown -n staging -plan plan.json deploy/
//
// The exit code is that of the kubegone command, and 128 plus the signal's number
// if the build was aborted.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/manifest"
	"github.com/kubegone/kubegone/report"
)

func main() { os.Exit(run()) }

func run() int {
	namespace := flag.String("n", "", "`namespace` of the objects that name none; the default is the kubeconfig's")
	timeout := flag.Duration("timeout", 3*time.Minute, "limit for the whole teardown")
	junit := flag.String("junit", "teardown.xml", "`file` for the JUnit report")
	writePlan := flag.String("write-plan", "", "change nothing, and write what would be destroyed to this `file`")
	var options kdelete.Options
	flag.Func("plan", "destroy nothing that this `file` from -write-plan does not list", func(path string) error {
		options.Plan = &kubegone.Result{}
		plan, err := os.ReadFile(path)
		return cmp.Or(err, json.Unmarshal(plan, options.Plan))
	})
	flag.Parse()
	options.Timeout = *timeout
	if *writePlan != "" {
		options.DryRun = kdelete.DryRunServer
	}

	// An aborted build gets SIGTERM. That ends the call, which still has a result.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	start := time.Now()
	result, err := tearDown(ctx, flag.Args(), *namespace, options)
	if result == nil { // it ended before the cluster was asked
		result = kubegone.ResultOf(err)
	}
	code := result.Status.ExitCode()
	err = publish(result, report.Options{Elapsed: time.Since(start)}, *junit)
	if *writePlan != "" {
		plan, encodingErr := json.Marshal(result)
		err = errors.Join(err, encodingErr, os.WriteFile(*writePlan, plan, 0o644))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot write the report:", err)
		code = max(code, 1)
	}
	if ctx.Err() != nil {
		return 128 + int((<-signals).(syscall.Signal))
	}
	return code
}

func tearDown(ctx context.Context, paths []string, namespace string, options kdelete.Options) (*kubegone.Result, error) {
	if len(paths) == 0 {
		return nil, fmt.Errorf("%w: name the files or folders that the build deployed", kubegone.ErrInvalidInput)
	}
	overrides := &clientcmd.ConfigOverrides{}
	overrides.Context.Namespace = namespace
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), overrides)
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return nil, err
	}
	if namespace, _, err = kubeconfig.Namespace(); err != nil {
		return nil, err
	}
	deployed, err := manifest.Load(paths, manifest.Options{Namespace: namespace, Recursive: true})
	if err != nil {
		return nil, err
	}
	client, err := kubegone.New(config)
	if err != nil {
		return nil, err
	}
	defer client.Close()

	log := report.NewLog(os.Stderr)
	defer log.Stop()
	options.Progress = log.Progress
	return kdelete.Objects(ctx, client, deployed.Targets(), options)
}

// publish writes the file first, since an aborted build's log may be closed.
func publish(result *kubegone.Result, options report.Options, junit string) error {
	var suite bytes.Buffer
	return errors.Join(
		report.JUnit(&suite, result, options),
		os.WriteFile(junit, suite.Bytes(), 0o644), // the CI system has to read it
		report.Text(os.Stdout, result, options),
	)
}
