package resolve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Selection is what targets of any form stand for.
type Selection struct {
	Given []kubegone.Target
	// Matches are what the filters chose, and Unchosen the objects that they did not.
	Matches, Unchosen []Match
	// Linked are a retry's links whose objects still exist.
	Linked []Match
	// Selectors have a match for each kind that a selector looked in, without an object.
	Selectors []Match
	// Releases are the Helm releases that have records.
	Releases []*Release
	// Exceptions are the objects that have to stay, whichever target reaches them.
	Exceptions []Exception
}

// Select finds what targets stand for. The only error is bad input. See [Objects] for byDryRun.
func Select(ctx context.Context, c *operation.Call, targets []kubegone.Target, byDryRun bool) (*Selection, error) {
	err := ValidateTargets(targets)
	if err != nil {
		return nil, err
	}
	c.AddTargets(targets)
	asked, err := Kinds(ctx, c, lists.Without(targets, isWide))
	if err != nil {
		return nil, err
	}
	matches, err := readAsked(ctx, c, asked, byDryRun)
	if err != nil {
		return nil, err
	}
	s := &Selection{Given: targets, Selectors: lists.Where(asked, func(match Match) bool { return match.Resource != nil && match.Ref.Name == "" })}
	for _, target := range targets {
		switch {
		case target.AllKinds:
			matches = append(matches, selectInAllKinds(ctx, c, target)...)
			// Other leftovers show their owners, but a volume is found only through its claim.
			s.Selectors = append(s.Selectors, Match{Target: target, Ref: refs.To(apiclient.PVCs, namespaceSearched(target), ""), Resource: apiclient.PVCs})
		case target.HelmRelease != "":
			err = s.addRelease(ctx, c, target, byDryRun)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, match := range parallel.Map(matches, func(match Match) Match { return withLabelSources(ctx, c.View, match) }) {
		err = s.add(c, match)
		if err != nil {
			return nil, err
		}
	}
	s.exceptWhatReleasesLost(c)
	return s, s.addExceptions(ctx, c)
}

// add adds a match to those that its filter chooses, or to the others.
func (s *Selection) add(c *operation.Call, match Match) error {
	if refs.IsLink(match.Target) && match.Object != nil {
		s.Linked = append(s.Linked, match)
		return nil
	}
	chosen, err := chooses(c, match.Target.Filter, match.Object)
	if chosen {
		s.Matches = append(s.Matches, match)
	} else {
		s.Unchosen = append(s.Unchosen, match)
	}
	return err
}

func chooses(c *operation.Call, filter *kubegone.Filter, object *apiclient.Object) (chosen bool, err error) {
	if filter == nil || object == nil {
		return true, nil
	}
	created := object.CreationTimestamp
	isOld := !created.IsZero() && c.Reader.Now().Sub(created.Time) >= filter.OlderThan
	tooYoung := filter.OlderThan > 0 && !isOld
	isUnlisted := filter.UIDs != nil && !filter.UIDs.Has(object.UID)
	if tooYoung || isUnlisted {
		return false, nil
	}
	err = operation.Recover(func() error {
		chosen = filter.Match == nil || filter.Match(object.Partial())
		return nil
	})
	if err != nil {
		return false, fmt.Errorf("nothing was changed, since the filter failed on %s: %w", refs.Of(object), err)
	}
	return chosen, nil
}

// Appeared reads the names again under which some matches found nothing, and returns the matches
// that would now choose an object.
func Appeared(ctx context.Context, c *operation.Call, matches []Match) (appeared []Match) {
	absent := lists.Where(matches, func(match Match) bool {
		cameBack := match.Successor && match.Target.FromManifest // since the call that pinned it
		meansTheName := match.Target.UID == "" || cameBack
		return match.Resource != nil && match.Object == nil && match.Err == nil && match.Ref.Name != "" && meansTheName
	})
	names := lists.Map(absent, func(match Match) *apiclient.Object {
		return apiclient.Named(match.Resource, match.Ref.Namespace, match.Ref.Name)
	})
	now := c.Reader.LookupAll(ctx, names)
	for i, match := range absent {
		match.Object = now[names[i].ID].Object
		if match.Object == nil || disowned(match) {
			continue
		}
		match.Ref = refs.Of(match.Object)
		chosen := match.Release != nil || match.Successor // its filter is about the record, or the object that it replaces
		if !chosen {
			chosen, _ = chooses(c, match.Target.Filter, match.Object)
		}
		if chosen {
			appeared = append(appeared, match)
		}
	}
	return appeared
}

// Misscoped returns the selectors that name a namespace for a cluster-scoped kind.
func (s *Selection) Misscoped() []Match {
	return lists.Where(s.Selectors, func(match Match) bool { return match.Target.Namespace != "" && !match.Resource.Namespaced })
}

// Digest is equal for selections that were asked for the same, however it was spelled.
func (s *Selection) Digest() string {
	asked := sets.New[string]()
	for _, match := range slices.Concat(s.Matches, s.Unchosen, s.Selectors) {
		ref, chosenBySelector := match.Ref, match.Target.Name == "" && match.Ref.Name != ""
		if !isWide(match.Target) && !chosenBySelector {
			asked.Insert(fmt.Sprintln(ref.Group, strings.ToLower(ref.Kind), ref.Namespace, ref.Name, match.Target.LabelSelector, match.Target.FieldSelector))
		}
	}
	for _, target := range lists.Where(s.Given, isWide) {
		asked.Insert(fmt.Sprintln(cmp.Or(target.Namespace, target.DefaultNamespace), target.AllNamespaces, target.HelmRelease, target.LabelSelector))
	}
	digest := sha256.Sum256(fmt.Append(nil, sets.List(asked)))
	return hex.EncodeToString(digest[:8])
}
