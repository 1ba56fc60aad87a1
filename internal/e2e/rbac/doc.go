// Package rbac has only tests. They read the roles in docs/rbac.md, and
// show on a real control plane that each is enough for its feature.
package rbac
