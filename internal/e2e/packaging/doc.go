// Package packaging tests the module as its users get it. The tests that install
// it compile everything afresh, so they run only under `make package-check`.
package packaging
