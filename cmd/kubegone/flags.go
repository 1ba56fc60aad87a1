package main

import (
	"errors"
	"fmt"
	"regexp"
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

// A list is a flag that takes values with commas between them, and may be repeated.
// On its own, pflag would drop an empty value.
type list struct {
	pflag.Value
	pflag.SliceValue
}

func bindList(flags *pflag.FlagSet, target *[]string, name, shorthand, usage string) {
	flags.StringSliceVarP(target, name, shorthand, nil, usage+"; may be repeated")
	flag := flags.Lookup(name)
	flag.Value, flag.DefValue = list{flag.Value, flag.Value.(pflag.SliceValue)}, ""
}

func (l list) String() string { return strings.Join(l.GetSlice(), ",") }

func (l list) Set(value string) error {
	if strings.TrimSpace(value) == "" {
		return errors.New("it is empty")
	}
	return l.Value.Set(value)
}

// A single is a flag whose second value would silently take the place of its first.
type single struct {
	pflag.Value
	flag *pflag.Flag
}

func allowOnce(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		flag.Value = single{flag.Value, flag}
	}
}

func (s single) Set(value string) error {
	if s.flag.Changed && s.String() != value {
		return errors.New("it can be given only once")
	}
	return s.Value.Set(value)
}

// content matches what is more likely a file's content than a word: several lines, JSON, PEM or base64.
var content = regexp.MustCompile(`\S\s*[\r\n]\s*\S|^\s*\{\s*"|-----BEGIN |^[A-Za-z0-9+/]{200,}=*\s*$`)

// joinedFlags matches several words of a command line that have arrived as one.
var joinedFlags = regexp.MustCompile(`\s--[a-z]|^--[\w-]+\s`)

// splitLogin matches a URL that a list flag would cut in two, in the middle of its password.
var splitLogin = regexp.MustCompile(`://[^/@]*,[^/]*@`)

// checkNoContent refuses such arguments before anything can quote them, since they may hold a credential.
func checkNoContent(args []string) error {
	for i, arg := range args {
		flag, value, isJoined := strings.Cut(arg, "=")
		if !isJoined || !strings.HasPrefix(arg, "--") {
			flag, value = args[max(i-1, 0)], arg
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

// checkNoSwallowedFlag refuses a flag whose value is missing, as after an unset shell variable. It
// would take the next flag for that, which may be --dry-run or hold a credential.
func checkNoSwallowedFlag(cmd *cobra.Command, args []string) error {
	flags := cmd.Flags()
	flags.AddFlagSet(cmd.InheritedFlags())
	for i := 1; i < len(args) && args[i-1] != "--"; i++ {
		name, isLong := strings.CutPrefix(args[i-1], "--")
		flag := flags.Lookup(name)
		if !isLong {
			flag = lastShorthand(flags, args[i-1])
		}
		if flag != nil && flag.NoOptDefVal == "" && flagLike.MatchString(args[i]) {
			return fmt.Errorf("--%s has no value before the next flag; write a value that begins with a dash as --%[1]s=VALUE", flag.Name)
		}
	}
	return nil
}

// lastShorthand returns the flag that a word such as -Rf ends with, unless the word has a value in it.
func lastShorthand(flags *pflag.FlagSet, word string) (flag *pflag.Flag) {
	for i := 1; strings.HasPrefix(word, "-") && i < len(word); i++ {
		if flag != nil && flag.NoOptDefVal == "" {
			return nil
		}
		flag = flags.ShorthandLookup(word[i : i+1])
	}
	return flag
}

// checkValues refuses a flag that was given an empty value. That is nearly
// always an unset shell variable, and would widen or redirect a deletion.
func checkValues(flags *pflag.FlagSet) error {
	var err error
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if len(values) == 0 || slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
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
		value := flag.Value
		if once, ok := value.(single); ok {
			value = once.Value
		}
		if c, ok := value.(interface{ words() []string }); ok {
			words = append(words, c.words()...)
		}
		if slices.Contains(words, strings.ToLower(line[i])) {
			return fmt.Errorf("write --%s=%s, with an equals sign", name, line[i])
		}
	}
	return nil
}

// given returns the first of the named flags that is on the command line.
func given(flags *pflag.FlagSet, names ...string) (string, bool) {
	i := slices.IndexFunc(names, flags.Changed)
	if i < 0 {
		return "", false
	}
	return "--" + names[i], true
}
