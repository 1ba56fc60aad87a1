package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/bench/internal/table"
	"github.com/kubegone/kubegone/explain"
)

const (
	scanNamespaces = 31
	// stuckKinds is how many kinds have stuck objects. Those of the first API group
	// wait for a controller that is at zero, and the rest for one that is missing.
	stuckKinds      = kindsPerGroup + 2
	stoppedOperator = "stopped-operator"
)

// scanSection scans a cluster of its own, which has nothing of the other sections.
func (l *lab) scanSection(ctx context.Context) error {
	own := &lab{options: l.options}
	defer own.close()
	err := own.open(ctx)
	if err != nil {
		return err
	}
	err = own.fillForScan(ctx)
	if err != nil {
		return err
	}
	t := table.New(fmt.Sprintf("`scan -A` of %s objects, %s of them stuck, among %s CRDs", table.Count(l.scanObjects), table.Count(l.scanStuck), table.Count(l.scanCRDs)),
		slices.Concat([]string{roundTripColumn}, seriesColumns)...)
	for _, via := range own.links {
		var all []*series
		for _, w := range own.chosen(wayLibrary, wayCommand) {
			all = append(all, &series{way: w, runs: l.runs, measure: func(ctx context.Context) (sample, error) {
				return own.observe(ctx, via, 0, func(ctx context.Context) (sample, error) { return own.scan(ctx, w.name, via) })
			}})
		}
		err = l.interleave(ctx, "scan at "+via.String(), all)
		if err != nil {
			return err
		}
		for _, s := range all {
			t.Add(slices.Concat([]string{table.Time(via.roundTrip)}, s.cells())...)
		}
	}
	fmt.Println(t)
	return own.searchFigures(ctx)
}

// searchFigures measures the search for dependents, in the cluster that was scanned.
func (l *lab) searchFigures(ctx context.Context) error {
	t := table.New("Small deletions in the same cluster", slices.Concat([]string{"Target"}, seriesColumns)...)
	via := l.links[0]
	for _, kind := range []string{"configmap", "namespace"} {
		var all []*series
		for _, flag := range []string{"--dependents=all", "--dependents=usual"} {
			all = append(all, &series{way: way{label: flag}, runs: l.runs, measure: func(ctx context.Context) (sample, error) {
				b, err := l.newManifestBatch(ctx, 1)
				if err != nil {
					return sample{}, err
				}
				args := []string{"delete", flag, "namespace", b.namespace}
				if kind == "configmap" {
					args = append([]string{"delete", flag}, b.arguments()...)
				}
				return l.observe(ctx, via, 1, func(ctx context.Context) (sample, error) {
					return l.timeProcess(ctx, via, 0, l.programs.kubegone, args...)
				})
			}})
		}
		err := l.interleave(ctx, "one "+kind, all)
		if err != nil {
			return err
		}
		for _, s := range all {
			t.Add(slices.Concat([]string{"One " + kind}, s.cells())...)
		}
	}
	fmt.Println(t)
	return errors.Join(l.failures...)
}

func (l *lab) scan(ctx context.Context, name wayName, via *link) (sample, error) {
	if name == wayCommand {
		const exitStillPresent = 4
		return l.timeProcess(ctx, via, exitStillPresent, l.programs.kubegone, "scan", "-A")
	}
	return l.timeLibrary(via, "scan", l.scanObjects, func(client *kubegone.Client) error {
		result, err := explain.Scan(ctx, client, explain.ScanOptions{})
		named := slices.ContainsFunc(result.RootCauses(), func(c kubegone.Cause) bool { return c.Object.Name == stoppedOperator })
		if len(result.Objects) != l.scanStuck || !named {
			return errors.Join(fmt.Errorf("%d objects were reported; the stopped operator was named: %t", len(result.Objects), named), err)
		}
		log.Printf("the scan gave %d causes and %d findings", len(result.RootCauses()), len(result.Findings))
		return wantStillPresent(err)
	})
}

// fillForScan makes half of the healthy objects ConfigMaps, and spreads the others
// over all the custom kinds.
func (l *lab) fillForScan(ctx context.Context) error {
	log.Printf("making %d CRDs and %d objects", l.scanCRDs, l.scanObjects)
	kinds := customKinds(l.scanCRDs)
	err := each(ctx, kinds, l.define)
	if err != nil {
		return err
	}
	namespaces := make([]string, scanNamespaces)
	for i := range namespaces {
		namespaces[i], err = l.newNamespace(ctx)
		if err != nil {
			return err
		}
	}
	err = l.installStoppedOperator(ctx, namespaces[0], kinds[0].Group)
	if err != nil {
		return err
	}
	numbers := make([]int, l.scanObjects)
	for i := range numbers {
		numbers[i] = i
	}
	err = each(ctx, numbers, func(ctx context.Context, i int) error {
		object := &unstructured.Unstructured{}
		object.SetName(fmt.Sprintf("item-%05d", i))
		object.SetLabels(map[string]string{"app.kubernetes.io/name": "bench", "app.kubernetes.io/instance": object.GetName()})
		kind, manager, stuck := schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, "bench", i < l.scanStuck
		switch {
		case stuck:
			kind, manager = kinds[i%min(stuckKinds, len(kinds))], "vanished-controller"
			if kind.Group == kinds[0].Group {
				manager = stoppedOperator
			}
			object.SetFinalizers([]string{kind.Group + "/cleanup"})
		case i%2 == 0:
			kind = kinds[i/2%len(kinds)]
		}
		object.SetGroupVersionKind(kind)
		client := l.dynamic.Resource(resourceOf(kind)).Namespace(namespaces[i%len(namespaces)])
		_, err := client.Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
		if err != nil || !stuck {
			return err
		}
		return client.Delete(ctx, object.GetName(), metav1.DeleteOptions{})
	})
	if err != nil {
		return err
	}
	return l.rest(ctx, l.scanObjects)
}

func (l *lab) installStoppedOperator(ctx context.Context, namespace, group string) error {
	name, labels, create := metav1.ObjectMeta{Name: stoppedOperator}, map[string]string{"app": stoppedOperator}, metav1.CreateOptions{}
	_, accountErr := l.typed.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: name}, create)
	_, roleErr := l.typed.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{"*"}, Verbs: []string{"*"}}},
	}, create)
	_, bindingErr := l.typed.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: stoppedOperator},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: stoppedOperator}},
	}, create)
	_, err := l.typed.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{ObjectMeta: name, Spec: appsv1.DeploymentSpec{
		Replicas: ptr.To[int32](0), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			ServiceAccountName: stoppedOperator, Containers: []corev1.Container{{Name: "main", Image: "localhost/operator:1"}},
		}},
	}}, create)
	return errors.Join(accountErr, roleErr, bindingErr, err)
}
