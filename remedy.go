package kubegone

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubegone/kubegone/internal/text"
)

// Remedy is the safe thing to do about a cause.
type Remedy struct {
	Text string `json:"text"`
	// Command is one kubectl, helm or kubegone command, quoted for a POSIX shell.
	Command string `json:"command"`
	// Risk is what running Command can cost.
	Risk string `json:"risk"`
	// LastResort is the forceful way out, where there is one.
	LastResort *Remedy `json:"lastResort,omitempty"`

	// Action is what Command was rendered from. It is nil in a result that was read from JSON.
	Action *Action `json:"-"`
	// TextWithFlags, where Text names an option of the library, names the command's flag instead.
	TextWithFlags string `json:"-"`
}

// Action is a suggested command as data.
type Action struct {
	// Program is the program's name, and any flags that choose the cluster.
	Program []string
	// Verb is empty if Args has all that follows Program.
	Verb string
	// Objects are in one namespace, or in none. One without a name stands for its kind.
	Objects []Ref
	Args    []string
}

// String returns the command, with names from the cluster quoted for a POSIX shell and
// placed where they cannot be read as flags.
func (a Action) String() string {
	words := slices.Concat(a.Program, strings.Fields(a.Verb))
	namespace := ""
	for _, object := range a.Objects {
		word := strings.ToLower(object.Kind)
		// The groups without a dot, such as apps, win over any custom kind.
		if strings.Contains(object.Group, ".") {
			word += "." + object.Group
		}
		if object.Name != "" {
			word += "/" + object.Name
		}
		words, namespace = append(words, word), cmp.Or(namespace, object.Namespace)
	}
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return text.Command(append(words, a.Args...)...)
}
