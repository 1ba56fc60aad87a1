//go:build unix

package credplugin

import (
	"os/exec"
	"syscall"
)

// isolate gives cmd a process group of its own, which its descendants inherit.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// kill ends cmd, and its group if it was isolated.
func kill(cmd *exec.Cmd) {
	if cmd.SysProcAttr != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	_ = cmd.Process.Kill()
}
