package apiclient

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// children are the processes that one goroutine starts. client-go cannot end a
// credential plugin, and one that hangs blocks every later login in the process.
// Only Linux says which thread started a process; elsewhere none is found.
type children struct {
	mu      sync.Mutex
	list    string // the thread's file in /proc
	earlier []string
}

// track ties the calling goroutine to its thread until stop is called.
func (c *children) track() (stop func()) {
	runtime.LockOSThread()
	c.mu.Lock()
	defer c.mu.Unlock()
	thread, _ := os.Readlink("/proc/thread-self")
	if strings.HasPrefix(thread, fmt.Sprint(os.Getpid(), "/")) { // else /proc is another PID namespace's
		c.list = filepath.Join("/proc", thread, "children")
		c.earlier = readPIDs(c.list)
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.list = ""
		runtime.UnlockOSThread()
	}
}

// kill ends the credential plugins among the children, with their descendants.
func (c *children) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pid := range readPIDs(c.list) {
		environment, _ := os.ReadFile(filepath.Join("/proc", pid, "environ"))
		isNewPlugin := !slices.Contains(c.earlier, pid) && strings.Contains(string(environment), "KUBERNETES_EXEC_INFO=")
		if isNewPlugin {
			killTree(pid)
		}
	}
}

func killTree(pid string) {
	var descendants []string
	lists, _ := filepath.Glob(filepath.Join("/proc", pid, "task/*/children"))
	for _, list := range lists {
		descendants = append(descendants, readPIDs(list)...)
	}
	number, _ := strconv.Atoi(pid)
	process, err := os.FindProcess(number)
	if err == nil && number > 0 {
		_ = process.Kill()
	}
	for _, descendant := range descendants {
		killTree(descendant)
	}
}

func readPIDs(file string) []string {
	data, _ := os.ReadFile(file)
	return strings.Fields(string(data))
}
