package testcluster

import "syscall"

// childAttributes keep Ctrl-C from a child, so that its parent can finish with
// it in good order, and have the kernel kill it when its parent dies.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
