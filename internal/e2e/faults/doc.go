// Package faults holds only tests. They call the public API through a proxy that
// breaks things in front of a real API server, and hold every call to all of the
// library's promises, whichever fault the test is about.
//
// TestRandomFaults mixes the faults at random. KUBEGONE_SEED decides its
// choices, and KUBEGONE_SOAK, a duration, makes it go on for that long.
package faults
