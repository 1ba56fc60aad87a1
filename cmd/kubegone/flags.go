package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// An option is one word that a flag accepts, and what it stands for.
type option[T any] struct {
	word  string
	value T
	// legacy words are accepted but not offered.
	legacy bool
}

// A choice is a flag that takes one of a few words.
type choice[T comparable] struct {
	target  *T
	options []option[T]
}

// bindChoice defines a flag whose default is the first option.
func bindChoice[T comparable](cmd *cobra.Command, target *T, name, shorthand, usage string, options ...option[T]) *pflag.Flag {
	*target = options[0].value
	c := choice[T]{target, options}
	flag := cmd.Flags().VarPF(c, name, shorthand, strings.Join(c.words(), ", ")+": "+usage)
	complete(cmd, name, cobra.FixedCompletions(c.words(), cobra.ShellCompDirectiveNoFileComp))
	return flag
}

func (c choice[T]) Type() string { return "word" }

func (c choice[T]) String() string {
	return c.options[slices.IndexFunc(c.options, func(o option[T]) bool { return o.value == *c.target })].word
}

func (c choice[T]) Set(word string) error {
	i := slices.IndexFunc(c.options, func(o option[T]) bool { return strings.EqualFold(o.word, word) })
	if i < 0 {
		return errors.New("it must be one of " + strings.Join(c.words(), ", "))
	}
	*c.target = c.options[i].value
	return nil
}

func (c choice[T]) words() []string {
	var words []string
	for _, o := range c.options {
		if !o.legacy {
			words = append(words, o.word)
		}
	}
	return words
}

// bindList defines a flag that takes values with commas between them, and may be repeated.
func bindList(flags *pflag.FlagSet, target *[]string, name, shorthand, usage string) {
	flags.StringSliceVarP(target, name, shorthand, nil, usage+"; may be repeated")
}

// given returns the first of the named flags that is on the command line.
func given(flags *pflag.FlagSet, names ...string) (string, bool) {
	i := slices.IndexFunc(names, flags.Changed)
	if i < 0 {
		return "", false
	}
	return "--" + names[i], true
}
