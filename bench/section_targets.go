package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/bench/internal/table"
	kdelete "github.com/kubegone/kubegone/delete"
)

// releaseSection uninstalls a Helm release, records and all.
func (l *lab) releaseSection(ctx context.Context) error {
	ways := l.chosen(wayLibrary, wayCommand, wayHelm)
	for i := range ways {
		ways[i].missing, ways[i].prepare = l.programs.helm.missing, l.recordRelease
		switch ways[i].name {
		case wayLibrary:
			ways[i].delete = l.uninstallByLibrary
		case wayCommand:
			ways[i].delete = l.uninstallByCommand
		default:
		}
	}
	for _, via := range l.links {
		all, err := l.compare(ctx, ways, via, l.release, l.runs, l.newManifestBatch)
		if err != nil {
			return err
		}
		t := table.New(fmt.Sprintf("A Helm release of %s ConfigMaps, %s of added round trip", table.Count(l.release), table.Time(via.roundTrip)),
			slices.Concat(seriesColumns, []string{"× Helm"})...)
		for _, s := range all {
			cells := s.cells()
			if len(s.samples) > 0 {
				cells = append(cells, table.Ratio(table.Median(s.times()), fastest(all, wayName.isPeer)))
			}
			t.Add(cells...)
		}
		fmt.Println(t)
	}
	return nil
}

func (l *lab) uninstallByLibrary(ctx context.Context, via *link, b batch) (sample, error) {
	return l.timeLibrary(via, "uninstall", len(b.names), func(client *kubegone.Client) error {
		_, err := kdelete.Objects(ctx, client, []kubegone.Target{{HelmRelease: helmRelease, Namespace: b.namespace}}, kdelete.Options{})
		return err
	})
}

func (l *lab) uninstallByCommand(ctx context.Context, via *link, b batch) (sample, error) {
	return l.timeProcess(ctx, via, 0, l.programs.kubegone, "delete", "--helm-release", helmRelease, "-n", b.namespace)
}

// previews are the namespaces of a janitor, each with a ConfigMap that never goes.
var previews = kubegone.Target{Type: "namespaces", LabelSelector: "bench=preview"}

// namespacesSection counts the requests that many namespaces take: to plan their
// deletion, and then to wait for them in vain.
func (l *lab) namespacesSection(ctx context.Context) error {
	_, err := l.needCRDs(ctx)
	if err != nil {
		return err
	}
	log.Printf("making %d namespaces", l.namespaces)
	names := numbered("preview", l.namespaces)
	err = each(ctx, names, l.newPreview)
	if err != nil {
		return err
	}
	t := table.New(fmt.Sprintf("%s namespaces among %s CRDs", table.Count(l.namespaces), table.Count(l.crds)), "Case", "Requests")
	via := l.links[0]
	planned, err := l.observe(ctx, via, l.namespaces, func(ctx context.Context) (sample, error) {
		return l.timeLibrary(via, "plan", l.namespaces, func(client *kubegone.Client) error {
			_, err := kdelete.Objects(ctx, client, []kubegone.Target{previews}, kdelete.Options{DryRun: kdelete.DryRunServer})
			return err
		})
	})
	if err != nil {
		return err
	}
	t.Add("Planning their deletion, with a dry run of each", table.Count(planned.requests))

	err = each(ctx, names, func(ctx context.Context, name string) error {
		return l.typed.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{})
	})
	if err != nil {
		return err
	}
	waiting := &stall{target: previews}
	err = l.count(ctx, via, waiting)
	if err != nil {
		return err
	}
	t.Add(fmt.Sprintf("A stalled wait, in its first %s", l.warmUp), table.Count(int(waiting.early.Load())))
	t.Add(fmt.Sprintf("The same, for each minute of the next %s", l.window), table.Count(int(float64(waiting.settled.Load())/l.window.Minutes())))
	fmt.Println(t)
	return nil
}

func (l *lab) newPreview(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"bench": "preview"}}}
	_, err := l.typed.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	held := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "held", Finalizers: []string{finalizer}}}
	_, err = l.typed.CoreV1().ConfigMaps(name).Create(ctx, held, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return l.typed.CoreV1().ConfigMaps(name).Delete(ctx, held.Name, metav1.DeleteOptions{})
}
