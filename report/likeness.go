package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/text"
)

// A likeness tells which chains say the same thing: those that reach the same
// leaves by the same steps, whichever objects lie on the way.
type likeness struct {
	// loose compares leaves by reason and kind alone.
	loose  bool
	shapes map[link]shape
	// lists remembers the lists of causes, which thousands of rows may share.
	lists map[list]string
}

// A shape is equal for chains that are alike.
type shape int

type link struct {
	reason                     kubegone.Reason
	object                     kubegone.Ref
	finalizer, message, causes string
	inferred                   bool
}

type list struct {
	first  *kubegone.Blocker
	length int
	holder kubegone.Ref
}

func newLikeness(loose bool) *likeness {
	return &likeness{loose: loose, shapes: map[link]shape{}, lists: map[list]string{}}
}

// of returns the shape of a chain that holds the given object.
func (l *likeness) of(b kubegone.Blocker, holder kubegone.Ref) shape {
	key := link{reason: b.Reason, finalizer: b.Finalizer, inferred: b.Inferred}
	switch {
	case len(b.Causes) > 0:
		key.causes = l.ofAll(b.Causes, b.Object)
	case l.loose:
		key.object.Kind = b.Object.Kind
	case identity(b.Object) == identity(holder) || b.Reason == kubegone.ReasonFinalizerPending:
		key.message = gist(b.Message, b.Object)
	default:
		key.object, key.message = identity(b.Object), gist(b.Message, holder)
	}
	known, ok := l.shapes[key]
	if !ok {
		known = shape(len(l.shapes))
		l.shapes[key] = known
	}
	return known
}

// ofAll returns a key that is equal for lists with the same set of shapes.
func (l *likeness) ofAll(blockers []kubegone.Blocker, holder kubegone.Ref) string {
	if len(blockers) == 0 {
		return ""
	}
	id := list{first: &blockers[0], length: len(blockers)}
	if slices.ContainsFunc(blockers, func(b kubegone.Blocker) bool { return len(b.Causes) == 0 }) {
		id.holder = holder // only a leaf's shape depends on it
	}
	key, ok := l.lists[id]
	if !ok {
		shapes := make([]shape, len(blockers))
		for i, b := range blockers {
			shapes[i] = l.of(b, holder)
		}
		slices.Sort(shapes)
		key = fmt.Sprint(slices.Compact(shapes))
		l.lists[id] = key
	}
	return key
}

// gist returns a message without its durations and the name of one object. A
// very short name stays, since it may be an ordinary word.
func gist(message string, about kubegone.Ref) string {
	message = text.Timeless(message)
	if len(about.Name) < 3 {
		return message
	}
	var out strings.Builder
	for {
		i := indexWord(message, about.Name)
		if i < 0 {
			return out.String() + message
		}
		out.WriteString(message[:i] + "…")
		message = message[i+len(about.Name):]
	}
}

func containsWord(text, word string) bool { return indexWord(text, word) >= 0 }

// indexWord is strings.Index for a word that is no part of a longer name.
func indexWord(text, word string) int {
	inName := func(i int) bool {
		return i >= 0 && i < len(text) && strings.IndexByte("abcdefghijklmnopqrstuvwxyz0123456789-", text[i]) >= 0
	}
	for from := 0; ; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return -1
		}
		if i += from; !inName(i-1) && !inName(i+len(word)) {
			return i
		}
		from = i + 1
	}
}
