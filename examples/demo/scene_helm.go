package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
)

const blogManifest = `apiVersion: v1
kind: ConfigMap
metadata:
  name: theme
  namespace: blog
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {meta.helm.sh/release-name: blog, meta.helm.sh/release-namespace: blog}
---
apiVersion: v1
kind: Secret
metadata:
  name: signing-key
  namespace: blog
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {meta.helm.sh/release-name: blog, meta.helm.sh/release-namespace: blog, helm.sh/resource-policy: keep}
`

func helmUninstall(ctx context.Context, s *stage) error {
	s.say("A Helm release goes by its name, with no Helm at hand. What its chart marks",
		"to be kept stays, and its record goes last. The demo writes that record itself.")
	err := s.create(ctx, "helm", "{apiVersion: v1, kind: Namespace, metadata: {name: blog}}\n---\n"+blogManifest)
	if err != nil {
		return err
	}
	release, encodeErr := json.Marshal(map[string]any{
		"name": "blog", "namespace": "blog", "version": 1, "info": map[string]string{"status": "deployed"}, "manifest": blogManifest,
	})
	_, err = s.clientset.CoreV1().Secrets("blog").Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:   "sh.helm.release.v1.blog.v1",
			Labels: map[string]string{"owner": "helm", "name": "blog", "version": "1", "status": "deployed"},
		},
		Type: "helm.sh/release.v1",
		Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, release)},
	}, metav1.CreateOptions{})
	if err != nil || encodeErr != nil {
		return errors.Join(err, encodeErr)
	}
	return s.show(step{
		shown: "delete.Objects(HelmRelease: blog)",
		call: func() (*kubegone.Result, error) {
			return kdelete.Objects(ctx, s.client, []kubegone.Target{{HelmRelease: "blog", Namespace: "blog"}}, kdelete.Options{Timeout: ample})
		},
		want: done,
	})
}
