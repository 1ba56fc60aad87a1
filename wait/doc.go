// Package wait waits until objects are gone, or until a Job has finished. It
// changes nothing.
//
// Its name is also that of a package in apimachinery. Where a file needs both:
//
//	import kwait "github.com/kubegone/kubegone/wait"
package wait
