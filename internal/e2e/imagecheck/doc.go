// Package imagecheck has only tests, of preflight.Workload with registry.Check.
// In package preflight they would put go-containerregistry in the go.sum of
// every importer, because go mod tidy follows a package's tests.
package imagecheck
