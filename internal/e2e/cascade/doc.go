// Package cascade has only tests. They delete random objects on a real control plane, and
// compare the dry run with what then disappears.
package cascade
