// Package report puts a call's result and progress into words, as the kubegone
// command does: [Text] for people, [JUnit] for CI systems, and [Log] for a build
// log while the call runs.
//
// Whatever came from the cluster stays text: control characters are spelled
// out, and markup is escaped where it would mean something. The wording is not
// API; a program should read the [kubegone.Result] or its JSON form.
package report

import (
	"cmp"
	"time"
)

// Options are the choices of a report. The zero value is plain, unwrapped text.
type Options struct {
	// Width is the column to wrap at, or 0 for none. Commands and single words
	// are never broken.
	Width int
	// Color uses a terminal's escape codes. [JUnit] ignores it.
	Color bool
	// Elapsed is how long the call took. It is left out if it is 0.
	Elapsed time.Duration
	// Verb is what the call does to its targets, such as "release", or "check"
	// for a workload or an image. It words a plan and names a JUnit suite. With
	// "scan", the verdict of [Text] counts what is stuck. The default is "delete".
	Verb string
}

const (
	verbDelete = "delete"
	// verbCheck is the verb of a call that has no plan, only findings.
	verbCheck = "check"
	// verbScan is the verb of a call that was given no targets.
	verbScan = "scan"
)

func (o Options) verb() string { return cmp.Or(o.Verb, verbDelete) }
