// Package delete deletes objects within one deadline, in an order that strands
// no finalizer, and says why if any of them stays.
//
// Importing it shadows the builtin delete in that file. Where both are needed:
//
//	import kdelete "github.com/kubegone/kubegone/delete"
package delete
