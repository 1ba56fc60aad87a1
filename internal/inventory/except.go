package inventory

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// This file protects what is excepted, from the targets and from all that they
// would take along.

// Protection says why an object has to stay, other than for a keep marker of its
// own, as the rest of a sentence. It returns "" if nothing protects it.
func (s *Set) Protection(object *apiclient.Object) string {
	if object.Terminating() {
		return ""
	}
	return s.protected[object.AsOwner()]
}

// An exception is an object that stays, with whatever would take it along.
type exception struct {
	*apiclient.Object
	why string
}

const excepted = "is excepted"

// except protects the exceptions, and the targets that would take one along. If an
// exception cannot be read, no match can be known to be safe, and each gets its error.
func (b *builder) except(ctx context.Context, targets []kubegone.Target, matches []Match) ([]Match, error) {
	found, err := b.readExceptions(ctx, targets)
	if err != nil {
		return nil, err
	}
	exceptions := b.ownedByOtherReleases(matches)
	for _, match := range found {
		switch {
		case match.Object != nil:
			exceptions = append(exceptions, exception{match.Object, excepted})
		case match.Err == nil:
			for _, object := range namesakes(match, matches) {
				exceptions = append(exceptions, exception{object, excepted})
			}
		case apiclient.KindOf(match.Err) == apiclient.Forbidden && match.Ref.Name != "" && match.Resource != nil:
			b.call.View.RecordUnseen(ctx, "get", match.Resource, match.Ref.Namespace, match.Err)
			exceptions = append(exceptions, exception{knownByName(match, matches), excepted})
		default:
			// Its row must lead a caller back to the filter, and never to the exception.
			match.Target = targets[slices.IndexFunc(targets, func(t kubegone.Target) bool { return t.Filter != nil && len(t.Filter.Except) > 0 })]
			b.set.Releases = nil
			return append(withError(matches, match.Err), match), nil
		}
	}

	reach := b.newReach(matches)
	terminating := map[apiclient.OwnerKey]bool{}
	for i, takers := range parallel.Map(exceptions, func(e exception) []*apiclient.Object { return reach.takers(ctx, e.Object) }) {
		e := exceptions[i]
		if e.Terminating() {
			terminating[e.AsOwner()] = true
			continue
		}
		b.set.protected[e.AsOwner()] = e.why
		for _, taker := range takers {
			b.spare(taker, e, exceptions)
		}
	}
	// What is terminating can be called neither kept nor this call's to wait for.
	return slices.DeleteFunc(matches, func(match Match) bool { return match.Object != nil && terminating[match.Object.AsOwner()] }), nil
}

// spare protects a target that would take an exception along.
func (b *builder) spare(target *apiclient.Object, e exception, all []exception) {
	if b.set.protected[target.AsOwner()] != "" || target.Terminating() {
		return
	}
	if slices.ContainsFunc(all, func(other exception) bool { return other.AsOwner() == target.AsOwner() }) {
		return
	}
	why := "would take along " + refs.Of(e.Object).String() + ", which " + e.why
	b.set.protected[target.AsOwner()] = why
	b.call.Report(kubegone.Finding{
		Check: "keep", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonProtected, Object: refs.Of(target), Message: "stays, since it " + why,
		Remedy: remedy.Describe("If it is meant to go, move what has to stay out of it first.", refs.Of(target)),
	})
}

// readExceptions reads what the targets' filters except.
func (b *builder) readExceptions(ctx context.Context, targets []kubegone.Target) ([]Match, error) {
	var exceptions []kubegone.Target
	seen := map[*kubegone.Filter]bool{nil: true}
	for _, target := range targets {
		if !seen[target.Filter] {
			exceptions, seen[target.Filter] = append(exceptions, target.Filter.Except...), true
		}
	}
	if slices.ContainsFunc(exceptions, func(t kubegone.Target) bool { return t.Filter != nil }) {
		return nil, operation.Invalid("an exception cannot have a filter")
	}
	asked, err := ResolveKinds(ctx, b.call, exceptions)
	if err != nil {
		return nil, err
	}
	found, err := readMatches(ctx, b.call, asked, false)
	return found, cmp.Or(err, checkNames(found))
}

// namesakes returns the matches that an exception may mean, if it names no namespace and
// is absent from the default one.
func namesakes(e Match, matches []Match) (objects []*apiclient.Object) {
	if e.Target.Namespace != "" || e.Resource == nil {
		return nil
	}
	for _, match := range matches {
		if match.Object != nil && match.Ref.Name == e.Ref.Name && match.Object.Is(e.Resource) {
			objects = append(objects, match.Object)
		}
	}
	return objects
}

// knownByName returns an exception that may not be read, as far as it is known.
func knownByName(e Match, matches []Match) *apiclient.Object {
	for _, match := range matches {
		same := match.Object != nil && match.Object.Is(e.Resource) && match.Ref.Namespace == e.Ref.Namespace && match.Ref.Name == e.Ref.Name
		if same {
			return match.Object
		}
	}
	return apiclient.NewObject(e.Resource, metav1.ObjectMeta{Namespace: e.Ref.Namespace, Name: e.Ref.Name})
}

// withError returns the matches as though their objects could not be read.
func withError(matches []Match, err error) []Match {
	for i, match := range matches {
		if match.Object != nil {
			matches[i].Object, matches[i].Err = nil, err
		}
	}
	return matches
}

// A reach says which targets would take an object along. It looks upwards from the
// object, so it does not depend on the kinds in which dependents are looked for.
type reach struct {
	builder    *builder
	targets    map[apiclient.OwnerKey]*apiclient.Object
	containers map[containerKey][]*apiclient.Object
	// clusterScoped says that some target could own a namespace or a CRD.
	clusterScoped bool
}

func (b *builder) newReach(matches []Match) *reach {
	r := &reach{builder: b, targets: map[apiclient.OwnerKey]*apiclient.Object{}, containers: map[containerKey][]*apiclient.Object{}}
	for _, match := range matches {
		object := match.Object
		if object == nil {
			continue
		}
		r.targets[object.AsOwner()] = object
		r.clusterScoped = r.clusterScoped || object.Namespace == ""
		if object.IsContainer() {
			key := containerKey{object.IsNamespace(), object.Name}
			r.containers[key] = append(r.containers[key], object)
		}
	}
	return r
}

// takers returns the targets whose deletion destroys an object, itself included.
// Below is the way by which the object was reached.
func (r *reach) takers(ctx context.Context, object *apiclient.Object, below ...apiclient.ID) []*apiclient.Object {
	if len(r.targets) == 0 || slices.Contains(below, object.ID) {
		return nil
	}
	below = append(slices.Clip(below), object.ID)
	var takers []*apiclient.Object
	if r.targets[object.AsOwner()] != nil {
		takers = append(takers, r.targets[object.AsOwner()])
	}
	for _, container := range r.containersOf(ctx, object) {
		takers = append(takers, r.takers(ctx, container, below...)...)
	}
	if r.builder.intent.Propagation == kubegone.PropagationOrphan {
		return takers
	}
	var throughOwners []*apiclient.Object
	for _, reference := range object.OwnerReferences {
		owner := r.targets[apiclient.OwnerKeyOf(reference)]
		if owner == nil {
			owner, _ = r.builder.readOwner(ctx, object, reference)
		}
		if owner == nil {
			continue // it is gone, or cannot be relied on to keep the object
		}
		ofOwner := r.takers(ctx, owner, below...)
		if len(ofOwner) == 0 && !owner.Terminating() {
			return takers
		}
		throughOwners = append(throughOwners, ofOwner...)
	}
	return append(takers, throughOwners...)
}

// containersOf returns an object's namespace and CRD, if they could go.
func (r *reach) containersOf(ctx context.Context, object *apiclient.Object) []*apiclient.Object {
	var containers []*apiclient.Object
	add := func(resource *apiclient.Resource, key containerKey) {
		containers = append(containers, r.containers[key]...)
		if len(r.containers[key]) > 0 || !r.clusterScoped {
			return
		}
		container, err := r.builder.call.View.Thorough().Metadata(ctx, resource, "", key.name)
		if err == nil {
			containers = append(containers, container)
		}
	}
	if object.Namespace != "" {
		add(apiclient.Namespaces, containerKey{true, object.Namespace})
	}
	if object.Resource.Custom() {
		add(apiclient.CRDs, containerKey{false, object.Resource.String()})
	}
	return containers
}
