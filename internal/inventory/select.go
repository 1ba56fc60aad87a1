package inventory

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/operation"
)

// This file finds what targets of any form stand for, and narrows that by their
// filters.

// selectTargets returns the matches that the call is about. It notes in the set
// which of them are protected.
func (b *builder) selectTargets(ctx context.Context, targets []kubegone.Target) ([]Match, error) {
	err := ValidateTargets(targets)
	if err != nil {
		return nil, err
	}
	ofOneType := slices.DeleteFunc(slices.Clone(targets), isWide)
	matches, err := Resolve(ctx, b.call, ofOneType, b.intent.Purpose == Deleting)
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		if target.AllKinds {
			matches = append(matches, b.selectInAllKinds(ctx, target)...)
		}
	}
	matches, err = b.filter(matches)
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		if target.HelmRelease == "" {
			continue
		}
		ofRelease, err := b.selectRelease(ctx, target)
		if err != nil {
			return nil, err
		}
		matches = append(matches, ofRelease...)
	}
	matches, controlled := b.withoutControlled(ctx, matches)
	matches, err = b.except(ctx, targets, matches)
	if err != nil {
		return nil, err
	}
	return b.withoutInherited(ctx, matches, controlled), nil
}

// filter leaves out the objects that their target's filter does not choose.
func (b *builder) filter(matches []Match) ([]Match, error) {
	var chosen []Match
	for _, match := range matches {
		passes, err := b.passes(match.Target.Filter, match.Object)
		switch {
		case err != nil:
			return nil, err
		case passes:
			chosen = append(chosen, match)
		case match.Target.Name != "":
			b.leftOut = append(b.leftOut, match.Object)
		}
	}
	return chosen, nil
}

func (b *builder) passes(filter *kubegone.Filter, object *apiclient.Object) (bool, error) {
	if filter == nil || object == nil {
		return true, nil
	}
	created := object.CreationTimestamp
	oldEnough := filter.OlderThan == 0 || !created.IsZero() && b.call.Session.Now().Sub(created.Time) >= filter.OlderThan
	if !oldEnough || filter.Match == nil {
		return oldEnough, nil
	}
	passes := false
	err := operation.Recover(func() error {
		passes = filter.Match(object.Partial())
		return nil
	})
	if err != nil {
		return false, fmt.Errorf("nothing was changed, since the filter failed on %s: %w", refs.Of(object), err)
	}
	return passes, nil
}

// addLeftOut gives a row to each object that was left out and is going to stay.
func (b *builder) addLeftOut() {
	add := func(ref kubegone.Ref, object *apiclient.Object) {
		if b.set.Cascade.Item(object.ID) == nil && !object.Terminating() {
			b.call.Add(kubegone.Row{Object: ref, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeKept})
		}
	}
	for _, object := range b.leftOut {
		add(refs.Of(object), object)
	}
	for _, release := range b.releasesLeftOut {
		add(ReleaseRef(release.ID), release.Latest)
	}
}

// namespacesOf returns the namespaces that matches are, or are in.
func (b *builder) namespacesOf(matches []Match) []string {
	var namespaces []string
	for _, match := range matches {
		if refs.IsNamespace(b.call.View.Catalog(), match.Ref) {
			namespaces = append(namespaces, match.Ref.Name)
		} else {
			namespaces = append(namespaces, match.Ref.Namespace)
		}
	}
	return namespaces
}
