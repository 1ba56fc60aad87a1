// Package kubegonetest is for the tests of other programs. A [Cleaner] deletes what a test has
// made, on a real cluster or on envtest. [NewClient] gives unit tests a client that works on
// controller-runtime's fake, with no cluster and no socket.
package kubegonetest
