//go:build !linux

package testcluster

import "syscall"

// childAttributes leave a child in its parent's process group or console, so
// that Ctrl-C reaches both. There is no parent-death signal here.
func childAttributes() *syscall.SysProcAttr { return nil }
