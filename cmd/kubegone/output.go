package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/report"
)

// A format is a form of the report on standard output.
type format int

const (
	formatText format = iota
	formatName
	formatJSON
)

func (a *app) bindFormat(cmd *cobra.Command) {
	bindChoice(cmd, &a.format, "output", "o", "form of the report; json is one document, on failure too",
		option[format]{word: "text", value: formatText},
		option[format]{word: "name", value: formatName},
		option[format]{word: "json", value: formatJSON})
}

// finish writes the reports of a call, and returns the exit code.
func (a *app) finish(ctx context.Context, result *kubegone.Result, err error) int {
	if result == nil {
		result = kubegone.ResultOf(err)
	}
	if result.Status == kubegone.StatusInvalid {
		result.Error = text.WithoutLogins(result.Error) // a URL may have been given where none belongs
	}
	result = a.withPinnedRemedies(result)
	elapsed := time.Since(a.started)

	code := result.Status.ExitCode()
	// The file comes first: a reader of standard output may keep us waiting.
	lost := errors.Join(a.writeJUnit(result, elapsed), a.print(result, elapsed))
	if lost != nil {
		complain(lost)
		code = cmp.Or(code, kubegone.StatusFailed.ExitCode())
	}
	var signal interruption
	if errors.As(context.Cause(ctx), &signal) && err != nil {
		complain(signal)
		return signal.exitCode()
	}
	return code
}

func (a *app) print(result *kubegone.Result, elapsed time.Duration) error {
	failed := result.Status.ExitCode() != 0
	var err error
	switch {
	case a.format == formatJSON:
		if err = printJSON(result); failed {
			complain(errors.New(result.Error))
		}
	case a.format == formatName:
		if err = printNames(os.Stdout, result); failed {
			_ = a.printText(os.Stderr, result, elapsed)
		}
	case failed && len(result.Objects) == 0 && len(result.Findings) == 0:
		_ = a.printText(os.Stderr, result, elapsed) // an error, with nothing to report on
	default:
		err = a.printText(os.Stdout, result, elapsed)
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) { // a reader may stop when it has had enough
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

func (a *app) printText(file *os.File, result *kubegone.Result, elapsed time.Duration) error {
	if isTerminal(file) {
		result = a.progress.withoutShown(result)
	}
	if a.command == "why" {
		elapsed = 0 // nothing was waited for
	}
	return report.Text(file, result, report.Options{Width: textWidth(file), Color: wantsColor(file), Elapsed: elapsed, Verb: a.verb})
}

func printJSON(document any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

var namedOutcomes = []kubegone.Outcome{
	kubegone.OutcomeDeleted, kubegone.OutcomeReplaced, kubegone.OutcomeRequested, kubegone.OutcomeReleased, kubegone.OutcomeCompleted,
}

// printNames writes, in kubectl's form, the targets that the command dealt
// with, or would deal with.
func printNames(w io.Writer, result *kubegone.Result) error {
	buffer := bufio.NewWriter(w)
	for _, row := range result.Objects {
		planned := row.Outcome == kubegone.OutcomePlanned && result.Status.ExitCode() == 0
		dealtWith := planned || slices.Contains(namedOutcomes, row.Outcome)
		if dealtWith && row.Parent == (kubegone.Ref{}) {
			kind := strings.TrimSuffix(strings.ToLower(row.Object.Kind)+"."+row.Object.Group, ".")
			fmt.Fprintln(buffer, text.Printable(kind+"/"+row.Object.Name))
		}
	}
	return buffer.Flush()
}
