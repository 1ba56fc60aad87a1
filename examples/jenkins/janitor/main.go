// Janitor deletes the namespaces that builds have left behind, within one time limit.
// One that is refused or stuck does not stop the others:
//
//	janitor -l preview=true -older-than 72h -junit janitor.xml
//
// The exit code is that of the kubegone command.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/report"
)

// inUseUntil is an annotation by which somebody keeps a namespace for longer.
const inUseUntil = "example.com/in-use-until"

func main() {
	selector := flag.String("l", "", "label `selector` of the namespaces")
	age := flag.Duration("older-than", 72*time.Hour, "age from which a namespace goes")
	timeout := flag.Duration("timeout", 10*time.Minute, "limit for all of them together")
	junit := flag.String("junit", "janitor.xml", "`file` for the JUnit report")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	start := time.Now()
	client, err := connect()
	result := kubegone.ResultOf(err)
	if err == nil {
		result, _ = deleteOld(ctx, client, *selector, *age, *timeout) // the result has the error
	}
	stop()

	var suite bytes.Buffer
	options, code := report.Options{Elapsed: time.Since(start)}, result.Status.ExitCode()
	err = errors.Join(report.JUnit(&suite, result, options), os.WriteFile(*junit, suite.Bytes(), 0o644), report.Text(os.Stdout, result, options))
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot write the report:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func connect() (*kubegone.Client, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	return kubegone.New(config)
}

func deleteOld(ctx context.Context, client *kubegone.Client, selector string, age, timeout time.Duration) (*kubegone.Result, error) {
	log := report.NewLog(os.Stderr)
	defer log.Stop()
	abandoned := kubegone.Target{Type: "namespaces", LabelSelector: selector, Filter: &kubegone.Filter{OlderThan: age, Match: unused}}
	return kdelete.Objects(ctx, client, []kubegone.Target{abandoned}, kdelete.Options{Timeout: timeout, KeepGoing: true, Progress: log.Progress})
}

// unused spares a namespace up to the day that its annotation names, and one whose
// annotation is not a date.
func unused(namespace *metav1.PartialObjectMetadata) bool {
	date, annotated := namespace.Annotations[inUseUntil]
	until, err := time.Parse(time.DateOnly, date)
	return !annotated || err == nil && time.Now().After(until.AddDate(0, 0, 1))
}
