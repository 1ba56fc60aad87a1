package testcluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

var errPortTaken = errors.New("another process took the port")

// A process is a child that does not outlive this program.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set once done is closed
}

func spawn(cmd *exec.Cmd) (*process, error) {
	cmd.SysProcAttr = childAttributes()
	p := &process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends,
		// so that thread is held for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// A supervisor runs one cluster's servers. It is not safe for concurrent use.
type supervisor struct {
	programs, dir string
	allCores      bool
	running       map[program]*process
	reaper        *reaper
}

func newSupervisor(programs, dir string, allCores bool) (*supervisor, error) {
	reaper, err := startReaper(dir)
	if err != nil {
		return nil, err
	}
	return &supervisor{programs: programs, dir: dir, allCores: allCores, running: map[program]*process{}, reaper: reaper}, nil
}

func (s *supervisor) start(name program, flags []string) error {
	log, err := os.Create(s.logPath(name))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(name.in(s.programs), flags...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	// Nothing is inherited: no proxy, no kubeconfig, no settings for etcd.
	cmd.Env = []string{"GOGC=200", "ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}
	if !s.allCores { // tests run many servers at once, and these then spend less on scheduling and collecting
		cmd.Env = append(cmd.Env, "GOMAXPROCS=1", "GOGC=400", "GOMEMLIMIT=1GiB")
	}
	p, err := spawn(cmd)
	if err != nil {
		return err
	}
	s.running[name] = p
	s.reaper.setPIDs(s.pids())
	return nil
}

func (s *supervisor) stop(name program) {
	p, ok := s.running[name]
	if !ok {
		return
	}
	delete(s.running, name)
	_ = p.cmd.Process.Kill() // fails only if it has exited already
	s.reaper.setPIDs(s.pids())
	<-p.done
}

func (s *supervisor) close() {
	for name := range s.running {
		s.stop(name)
	}
	s.reaper.finish()
}

// check reports a server that has exited, with the end of its log.
func (s *supervisor) check() error {
	for name, p := range s.running {
		select {
		case <-p.done:
		default:
			continue
		}
		log, err := os.ReadFile(s.logPath(name))
		if err != nil {
			return err
		}
		if bytes.Contains(log, []byte("address already in use")) {
			return fmt.Errorf("%s: %w", name, errPortTaken)
		}
		const tail = 2000
		return fmt.Errorf("%s ended (%s); its log ends:\n%s", name, p.cmd.ProcessState, log[max(0, len(log)-tail):])
	}
	return nil
}

func (s *supervisor) pids() []int {
	var pids []int
	for _, p := range s.running {
		pids = append(pids, p.cmd.Process.Pid)
	}
	return pids
}

func (s *supervisor) logPath(name program) string { return filepath.Join(s.dir, string(name)+".log") }
