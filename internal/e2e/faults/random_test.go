package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

const trialsPerRound = 8

func TestRandomFaults(t *testing.T) {
	t.Parallel()
	seed := setting(t, "KUBEGONE_SEED", 1, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) })
	soak := setting(t, "KUBEGONE_SOAK", 0, time.ParseDuration)
	t.Logf("KUBEGONE_SEED=%d", seed)
	// Each round waits for its parallel trials.
	for round, began := 0, time.Now(); round == 0 || time.Since(began) < soak && !t.Failed() && !testing.Short(); round++ {
		t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
			for i := range trialsPerRound {
				random := dice{rand.New(rand.NewPCG(seed, uint64(round*trialsPerRound+i)))}
				t.Run(fmt.Sprint("trial ", i), random.trial)
			}
		})
	}
}

func setting[T any](t *testing.T, name string, fallback T, parse func(string) (T, error)) T {
	t.Helper()
	if os.Getenv(name) == "" {
		return fallback
	}
	value, err := parse(os.Getenv(name))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most))) }

// trial either lets the faults pass, and wants success, or ends the call at any
// moment among them, and wants no more than the promises.
func (d dice) trial(t *testing.T) {
	tr := newTrial(t, d.subject())
	d.relatives(tr)
	opts := delete.Options{
		Propagation: pick(d, kubegone.PropagationBackground, kubegone.PropagationForeground),
		Order:       pick(d, delete.OrderSafe, delete.OrderNone),
		Concurrency: pick(d, 0, 0, 2),
	}
	passing, length := d.IntN(2) == 0, time.Hour
	if passing {
		length = d.upTo(2 * time.Second)
	}
	for range 1 + d.IntN(3) {
		d.fault(tr, length)
	}
	if passing {
		opts.Timeout, tr.config.Timeout = 2*ample, 2*time.Second
		want := kubegone.StatusDone
		if tr.conflicted {
			want = kubegone.StatusRefused
		}
		tr.deleteWith(opts).releasing(always).ends(want)
		return
	}
	opts.Timeout = time.Millisecond + d.upTo(pick(d, 300*time.Millisecond, 3*time.Second))
	releases := d.IntN(3) > 0
	r := tr.deleteWith(opts).releasing(func() bool { return releases })
	r.keepsPromises()
	if r.result.Status == kubegone.StatusRefused && tr.conflicted {
		return
	}
	if status := r.result.Status; status == kubegone.StatusRefused || status == kubegone.StatusInvalid {
		t.Errorf("a fault was taken for a refusal: %v", r.err)
	} else if r.err != nil && !errors.Is(r.err, context.DeadlineExceeded) {
		t.Errorf("the call gave up after %s of %s: %v", r.took, r.timeout, r.err)
	}
}

func (d dice) subject() subject {
	var s subject
	for i := range 1 + d.IntN(pick(d, 3, 15)) {
		s = s.plus(object(pick(d, "ConfigMap", "Secret", "LimitRange"), fmt.Sprint("doomed-", i), d.IntN(3) == 0))
	}
	if d.IntN(4) == 0 {
		s = s.plus(deployment)
	}
	return s
}

// relatives adds objects that are not to go: kept ones, with and without owners in
// the subject, and dependents that another owner holds on to.
func (d dice) relatives(tr *trial) {
	reference := func(address string) string {
		owner := tr.env.Get(address)
		return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s}", owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
	}
	subject := slices.Clone(tr.targets)
	for i := range d.IntN(4) {
		target := pick(d, subject...)
		going, staying := reference(target.Type+"/"+target.Name), reference("configmap/bystander")
		name, marker := fmt.Sprint("relative-", i), pick(d, `kubegone/keep: "true"`, "helm.sh/resource-policy: keep", "argocd.argoproj.io/sync-options: Delete=confirm")
		owners := pick(d, "", "", staying, going+", "+staying, going+", "+staying, going, "between")
		if owners == "between" {
			tr.addBystander(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: between-%d, ownerReferences: [%s]}}", i, going))
			owners = reference(fmt.Sprint("configmap/between-", i))
			tr.conflicted = true
		}
		tr.conflicted = tr.conflicted || owners == going
		if !tr.conflicted && d.IntN(3) == 0 {
			marker = "" // an ordinary bystander
		} else {
			tr.targets = append(tr.targets, kubegone.Target{Type: "secret", Namespace: tr.env.Namespace, Name: name, FromManifest: true})
		}
		tr.Logf("%s has the marker %q and the owners [%s]", name, marker, owners)
		tr.addBystander(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, annotations: {%s}, ownerReferences: [%s]}}", name, marker, owners))
	}
}

// beyond applies a fault to the requests that find every seat taken.
func beyond(seats int, fault faultproxy.Fault) faultproxy.Fault {
	taken := make(chan struct{}, seats)
	return func(request faultproxy.Request, next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case taken <- struct{}{}:
				defer func() { <-taken }()
				next.ServeHTTP(w, r)
			default:
				fault(request, next).ServeHTTP(w, r)
			}
		})
	}
}

// fault arranges one fault, which lasts for length from its first request.
func (d dice) fault(tr *trial, length time.Duration) {
	at := pick(d, inDiscovery, atFirstRead, inPreflight, atDelete, atDelete, inTheWait)
	sometimes := func(name string, fault faultproxy.Fault, among faultproxy.Matcher) {
		chance := pick(d, 0.2, 0.5, 1)
		tr.Logf("%s, with a chance of %v, for %s %s", name, chance, length, at.name)
		tr.proxy.Inject(fault, faultproxy.From(at.trigger), faultproxy.For(length), among, faultproxy.Chance(chance, d.Uint64()))
	}
	switch d.IntN(9) {
	case 8:
		seats := 1 + d.IntN(4)
		tr.Logf("429 beyond %d requests at once %s", seats, at.name)
		tr.proxy.Inject(beyond(seats, tooManyRequests(time.Second)), faultproxy.From(at.trigger), faultproxy.Not(faultproxy.Watch()))
	case 0:
		sometimes("lost replies", faultproxy.LoseReply(), faultproxy.Not(faultproxy.Watch()))
	case 1:
		name := pick(d, slices.Sorted(maps.Keys(brokenWatches))...)
		sometimes("watches: "+name, brokenWatches[name], faultproxy.Watch())
	case 2:
		sometimes("GOAWAY", faultproxy.GoAway(), faultproxy.All())
	case 3:
		sometimes("latency", faultproxy.Latency(d.upTo(300*time.Millisecond)), faultproxy.All())
	case 4:
		sometimes("Retry-After", tooManyRequests(time.Second), faultproxy.All())
	case 5:
		tr.Logf("a dead connection %s", at.name)
		tr.proxy.Inject(faultproxy.Before(func(faultproxy.Request) { tr.proxy.BlackHole() }), at.trigger, faultproxy.First(1))
	default:
		if o := pick(d, outages...); o.fault != nil {
			sometimes(o.name, o.fault, faultproxy.All())
		} else {
			tr.Logf("%s for %s %s", o.name, length, at.name)
			tr.suffer(o, at, length)
		}
	}
}
