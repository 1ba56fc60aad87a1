//go:build unix

package testcluster

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// reaperScript remembers the last line of process IDs that it was sent.
// Its input ends when the sender dies, whatever the cause.
const reaperScript = `
trap '' HUP INT TERM
pids=
while read -r line; do pids=$line; done
if [ -n "$pids" ]; then kill -KILL $pids; sleep 1; fi
rm -rf -- "$1"
`

// A reaper is a shell that outlives this program just long enough to kill
// a cluster's servers and remove its folder.
type reaper struct {
	cmd   *exec.Cmd
	input io.WriteCloser
}

func startReaper(dir string) (*reaper, error) {
	cmd := exec.Command("/bin/sh", "-c", reaperScript, "reaper", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &reaper{cmd: cmd, input: input}, nil
}

// setPIDs replaces the list of processes to kill.
func (r *reaper) setPIDs(pids []int) {
	words := make([]string, len(pids))
	for i, pid := range pids {
		words[i] = strconv.Itoa(pid)
	}
	// Without its reaper a cluster still works, and Stop still cleans up.
	_, _ = fmt.Fprintln(r.input, strings.Join(words, " "))
}

// finish has the reaper do its work now, and waits for it.
func (r *reaper) finish() {
	_ = r.input.Close()
	_ = r.cmd.Wait()
}
