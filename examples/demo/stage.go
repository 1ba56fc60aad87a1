package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/report"
)

const (
	// ample is the limit of a call that is expected to end by itself.
	ample = time.Minute
	// width leaves room for a report's indent in 80 columns.
	width = 78
)

// A stage is what the scenes share: the cluster, and the audience.
type stage struct {
	client *kubegone.Client
	// brief is the limit of a call that is expected to run out of time.
	brief time.Duration
	out   io.Writer

	// These arrange the scenes, behind the library's back.
	config    *rest.Config
	clientset kubernetes.Interface
	dynamic   dynamic.Interface
	operators []func()
}

func newStage(config *rest.Config, out io.Writer, brief time.Duration) (*stage, error) {
	client, err := kubegone.New(config)
	if err != nil {
		return nil, err
	}
	s := &stage{client: client, brief: brief, out: out, config: rest.CopyConfig(config)}
	s.config.QPS, s.config.WarningHandler = -1, rest.NoWarnings{}
	if s.clientset, err = kubernetes.NewForConfig(s.config); err != nil {
		return nil, err
	}
	s.dynamic, err = dynamic.NewForConfig(s.config)
	return s, err
}

func (s *stage) close() {
	for _, stop := range s.operators {
		stop()
	}
	s.client.Close()
}

// say tells a paragraph of the story.
func (s *stage) say(lines ...string) {
	fmt.Fprintf(s.out, "\n%s\n", strings.Join(lines, "\n"))
}

// An ending is how a call has to end: its status, and unless reason is empty,
// one of its root causes or findings.
type ending struct {
	status kubegone.Status
	reason kubegone.Reason
}

var done = ending{status: kubegone.StatusDone}

func (e ending) check(result *kubegone.Result) error {
	var reasons []kubegone.Reason
	for _, cause := range result.RootCauses() {
		reasons = append(reasons, cause.Reason)
	}
	for _, finding := range result.Findings {
		reasons = append(reasons, finding.Reason)
	}
	hasReason := e.reason == "" || slices.Contains(reasons, e.reason)
	if result.Status != e.status || !hasReason {
		return fmt.Errorf("the call ended as %s %v, and should have ended as %s [%s]", result.Status, reasons, e.status, e.reason)
	}
	return nil
}

// A step is one call to the library.
type step struct {
	// shown is the call as the audience reads it.
	shown string
	// verb is [report.Options.Verb].
	verb string
	call func() (*kubegone.Result, error)
	want ending
}

// show makes a step's call and prints its report.
func (s *stage) show(step step) error {
	fmt.Fprintf(s.out, "\n> %s\n", step.shown)
	start := time.Now()
	result, _ := step.call() // the result has the error's status and text
	var text strings.Builder
	if err := report.Text(&text, result, report.Options{Width: width, Elapsed: time.Since(start), Verb: step.verb}); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(s.out, strings.TrimRight("  "+line, " \n"))
	}
	return step.want.check(result)
}

// field prints a named value, wrapped under itself.
func (s *stage) field(name, value string) {
	const indent = 14
	line := fmt.Sprintf("    %-*s", indent-4, name+":")
	for word := range strings.FieldsSeq(value) {
		if len(line) > indent && len(line)+len(word) > width {
			fmt.Fprintln(s.out, line)
			line = strings.Repeat(" ", indent)
		}
		line += " " + word
	}
	fmt.Fprintln(s.out, line)
}
