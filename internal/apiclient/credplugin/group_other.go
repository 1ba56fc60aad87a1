//go:build !unix

package credplugin

import "os/exec"

// isolate does nothing where there is no process group to signal.
func isolate(*exec.Cmd) {}

// kill ends cmd alone. Its descendants are left with pipes that lead nowhere.
func kill(cmd *exec.Cmd) { _ = cmd.Process.Kill() }
