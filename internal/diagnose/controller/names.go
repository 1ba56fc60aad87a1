package controller

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kubegone/kubegone/internal/lists"
)

// name is the words of a name, in lower case.
type name []string

var (
	// roles say that a workload is a controller, and not which one.
	roles = name{"controller", "operator", "manager", "provisioner", "attacher", "provider", "broker", "reconciler"}
	// helpers say that a workload is installed beside a controller.
	helpers = name{"webhook", "admission", "cainjector", "injector", "deployer", "adapter", "metrics", "exporter", "ui", "dashboard", "console", "frontend", "proxy"}
	// filler is what else many unrelated names have in common.
	filler = name{
		"finalizer", "k8s", "kubernetes", "x", "xk8s", "io", "com", "org", "net", "dev", "sh", "app", "example", "internal",
		"system", "api", "cluster",
	}
	version = regexp.MustCompile(`^v?\d+$`)
)

func nameOf(text string) name {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func namesOf(texts ...string) []name {
	var names []name
	for _, text := range texts {
		if text != "" {
			names = append(names, nameOf(text))
		}
	}
	return names
}

// joined is the form in which names are compared, so that external-secrets is
// ExternalSecret.
func (n name) joined() string { return singular(strings.Join(n, "")) }

// singular is crude, which is enough to compare two words treated alike.
func singular(word string) string { return strings.TrimSuffix(word, "s") }

func (n name) equals(other name) bool { return len(n) > 0 && n.joined() == other.joined() }

// has reports whether some consecutive words of n spell part.
func (n name) has(part ...string) bool {
	wanted := name(part).joined()
	for start := range n {
		var run strings.Builder
		for _, word := range n[start:] {
			run.WriteString(word)
			if wanted != "" && singular(run.String()) == wanted {
				return true
			}
			if run.Len() > len(wanted) {
				break
			}
		}
	}
	return false
}

// endsIn reports whether n is other with at most a prefix, such as a release's
// name. A distinctive suffix is the mark of a sibling.
func (n name) endsIn(other name) bool {
	return n.has(other...) && strings.HasSuffix(n.distinctive().joined(), other.distinctive().joined())
}

// overlaps reports whether a distinctive word of n is part of one of the words, as
// flux is of fluxcd.
func (n name) overlaps(words name) bool {
	const shortest = 4
	return slices.ContainsFunc(n.distinctive(), func(own string) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			isPart := len(own) >= shortest && strings.Contains(word, own)
			return isPart || n.has(word)
		})
	})
}

func isRole(word string) bool { return slices.Contains(roles, singular(word)) }

func isFiller(word string) bool {
	return slices.Contains(filler, word) || slices.Contains(filler, singular(word)) || version.MatchString(word)
}

func (n name) hasRole() bool { return slices.ContainsFunc(n, isRole) }

// distinctive returns the words that could tell one project from another.
func (n name) distinctive() name {
	return lists.Where(n, func(word string) bool { return !isRole(word) && !isFiller(word) })
}

// helperWord returns the word that a helper's name ends in, or nearly so, or "".
func (n name) helperWord() string {
	for _, word := range slices.Backward(n[max(0, len(n)-2):]) {
		if isRole(word) {
			return ""
		}
		if helpers.has(word) {
			return word
		}
	}
	return ""
}

// likeness is how much two names have in common.
type likeness int

const (
	unlike    likeness = iota
	similar            // a controller's name with all of the other's distinctive words
	contained          // one is the other with a prefix or a suffix
	same
)

// likeness compares n with the name that a controller is known by.
func (n name) likeness(known name) likeness {
	words := known.distinctive()
	switch {
	case n.equals(known):
		return same
	case n.has(known...), len(n.distinctive()) > 0 && known.has(n...):
		return contained
	case n.hasRole() && len(words) > 0 && count(words, func(word string) bool { return n.has(word) }) == len(words):
		return similar
	}
	return unlike
}

func bestLikeness(names []name, known name) likeness {
	best := unlike
	for _, n := range names {
		best = max(best, n.likeness(known))
	}
	return best
}

func anyHas(names []name, part ...string) bool {
	return slices.ContainsFunc(names, func(n name) bool { return n.has(part...) })
}

// labelsOf returns the distinctive labels of a DNS name, each as one word.
func labelsOf(domain string) name {
	var labels name
	parts := strings.Split(domain, ".")
	for i, part := range parts {
		label := strings.Join(nameOf(part), "")
		country := i > 0 && i == len(parts)-1 && len(label) <= 2
		if label != "" && !country && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return labels.distinctive()
}

// projectOf returns the label that says whose a domain is, or "".
func projectOf(domain string) string {
	labels := labelsOf(domain)
	if len(labels) == 0 || !strings.Contains(domain, ".") {
		return ""
	}
	return labels[len(labels)-1]
}

// within reports whether a DNS name is in a domain, or is that domain.
func within(dnsName, domain string) bool {
	return strings.Contains(domain, ".") && strings.HasSuffix("."+dnsName, "."+domain)
}

func count[T any](items []T, counts func(T) bool) int { return len(lists.Where(items, counts)) }
