// Package rbac has only tests. They read the roles in examples/rbac, and
// show on a real control plane that each is enough for its feature.
package rbac
