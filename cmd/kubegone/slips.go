package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubegone/kubegone/internal/limits"
)

// This file refuses the slips, of a typist or of a shell, that leave a command line valid. They would
// change what is deleted, or have a credential quoted in an error.

// checkLine runs before the line is parsed for cmd.
func checkLine(cmd *cobra.Command, line []string) error {
	err := checkArguments(line)
	if err != nil || slices.ContainsFunc(line, isCompletionRequest) {
		return err
	}
	cmd.InitDefaultHelpFlag()
	flags, earlier := cmd.Flags(), map[string]string{}
	// The real parsing reports whatever else stops this.
	_ = flags.ParseAll(line, func(flag *pflag.Flag, value string) error {
		err = cmp.Or(err, checkValue(line, flag, value))
		if slices.Contains(onlyOnce, flag.Name) && cmp.Or(earlier[flag.Name], value) != value {
			err = cmp.Or(err, fmt.Errorf("--%s can be given only once", flag.Name))
		}
		earlier[flag.Name] = value
		return nil
	})
	return cmp.Or(err, checkDetachedValues(flags, line))
}

func isCompletionRequest(word string) bool { return strings.HasPrefix(word, cobra.ShellCompRequestCmd) }

// withoutToken returns a complaint about a line without the word that follows --token, whatever that was taken for.
func withoutToken(complaint string, line []string) string {
	for i := 1; i < len(line); i++ {
		if line[i-1] == "--token" {
			complaint = strings.ReplaceAll(complaint, strconv.Quote(line[i]), "(the token)")
		}
	}
	return complaint
}

// onlyOnce are the flags whose first value must not give way to a second.
var onlyOnce = []string{"dry-run", "plan", "older-than", "kustomize", "selector", "field-selector"}

var (
	// content matches what is more likely a file's content than a word: several lines, JSON, PEM or base64.
	content = regexp.MustCompile(`\S\s*[\r\n]\s*\S|^\s*\{\s*"|-----BEGIN |^[A-Za-z0-9+/]{200,}=*\s*$`)
	// joinedFlags matches several words of a command line that have arrived as one.
	joinedFlags = regexp.MustCompile(`\s--[a-z]|^--[\w-]+\s`)
	// splitLogin matches a URL that a list flag would cut in two, in the middle of its password.
	splitLogin = regexp.MustCompile(`://[^/@]*,[^/]*@`)
)

// checkArguments refuses an argument by its number, since it may hold a credential.
func checkArguments(line []string) error {
	for i, arg := range line {
		flag, value, isJoined := strings.Cut(arg, "=")
		if !isJoined || !strings.HasPrefix(arg, "--") {
			flag, value = line[max(i-1, 0)], arg
		}
		switch {
		case flag != "--token" && content.MatchString(value):
			return fmt.Errorf("argument %d has several lines or looks like a file's content; give a file by its name, and each value by itself", i+1)
		case joinedFlags.MatchString(arg):
			return fmt.Errorf("argument %d holds a flag and other words; give each as an argument of its own", i+1)
		case splitLogin.MatchString(arg):
			return fmt.Errorf("argument %d is a URL with a comma in its login; write that as %%2C", i+1)
		case flag == "--token" && strings.EqualFold(strings.TrimSuffix(value, ":"), "Bearer"):
			return errors.New("--token takes the token alone, without the word Bearer")
		}
	}
	return nil
}

var flagLike = regexp.MustCompile(`^-(-|[A-Za-z])`)

// checkValue refuses what an unset shell variable leaves. An empty value would widen or redirect a
// deletion, and a missing one would be replaced by the next flag, which may be --dry-run.
func checkValue(line []string, flag *pflag.Flag, value string) error {
	parts := []string{value}
	if flag.Value.Type() == "stringSlice" {
		parts = strings.Split(value, ",")
	}
	switch {
	case slices.ContainsFunc(parts, func(part string) bool { return strings.TrimSpace(strings.Trim(part, `"`)) == "" }):
		return fmt.Errorf("--%s is empty", flag.Name)
	case flagLike.MatchString(value) && slices.Contains(line, value):
		return fmt.Errorf("--%s has no value before the next flag; write a value that begins with a dash as --%[1]s=VALUE", flag.Name)
	}
	return nil
}

// checkDetachedValues refuses "--cascade orphan" and the like. A flag whose value
// is optional needs an equals sign: without one it takes its default, and the
// word becomes the name of an object, whose absence is no error.
func checkDetachedValues(flags *pflag.FlagSet, line []string) error {
	for i := 1; i < len(line) && line[i-1] != "--"; i++ {
		name, isFlag := strings.CutPrefix(line[i-1], "--")
		flag := flags.Lookup(name)
		if !isFlag || flag == nil || flag.NoOptDefVal == "" {
			continue
		}
		words := []string{"true", "false", "yes", "no", "n", "on", "off", "0"}
		if c, ok := flag.Value.(interface{ words() []string }); ok {
			words = append(words, c.words()...)
		}
		if slices.Contains(words, strings.ToLower(line[i])) {
			return fmt.Errorf("write --%s=%s, with an equals sign", name, line[i])
		}
	}
	return nil
}

var (
	// mistypedFlag matches a word that begins with a dash of any sort, even behind what cannot be seen.
	mistypedFlag = regexp.MustCompile(`^[\s\p{Z}\p{Cf}\\]*[\p{Pd}−]`)
	// endsInProtection matches words, joined by NUL, that end in the value of a flag whose paths must not be missed.
	endsInProtection = regexp.MustCompile(`--(except|cleanup-job|catalog)[=\x00][^\x00]*$`)
)

// checkNames refuses a flag or a file that would be taken for an object, whose absence is no error. All
// but the first of the files that a shell expands a pattern to lack their flag. A ConfigMap may well
// have the name of the file that it was made from, and a role may have any name.
func checkNames(line, names []string) error {
	if slices.ContainsFunc(names, mistypedFlag.MatchString) {
		return invalid("a name begins with a dash; begin a flag with two plain hyphens, or write the name as TYPE/NAME")
	}
	for i, word := range line {
		followsManifest := i > 0 && limits.IsManifestName(line[i-1])
		isManifest := limits.IsManifestName(word) && (followsManifest || filepath.Base(word) != word)
		followsProtection := endsInProtection.MatchString(strings.Join(line[max(i-2, 0):i], "\x00"))
		_, err := os.Stat(word)
		isFound := err == nil && (isManifest || followsProtection)
		isMistyped := followsProtection && limits.IsManifestName(word)
		if slices.Contains(names, word) && (isFound || isMistyped) {
			return invalid("%q is a file or folder; put a flag, such as -f or --except, before each, or the names of objects before the flags", word)
		}
	}
	return nil
}
