package cache

import "github.com/kubegone/kubegone/internal/wellknown"

// Catalog returns what the call knows about other projects.
func (v *View) Catalog() *wellknown.Catalog { return v.reader.Catalog() }
