package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

// Program returns the program that a variable names, or else the first of these on the PATH.
// Without one the test is skipped, or fails if CI=true.
func Program(t testing.TB, variable string, names ...string) string {
	t.Helper()
	if path := os.Getenv(variable); path != "" {
		return path
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing := fmt.Sprintf("%s needs %s: run `make test`, install it, or set %s", t.Name(), names[0], variable)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s; CI=true allows no skip", missing)
	}
	t.Skipf("skipped %s", missing)
	return ""
}

// Process is a running program. Any goroutine may use it.
type Process struct {
	*os.Process
	// Ready is the match of the pattern that Start waited for, and its groups.
	Ready []string

	kill   func()
	exited atomic.Bool
}

// Start runs a program, and waits until its output matches a pattern. If it ends first, the error has the output.
// The caller must have it killed by the end of the test.
func Start(t testing.TB, program *exec.Cmd, ready string) (*Process, error) {
	t.Helper()
	p, output, started := &Process{kill: isolate(program)}, &Log{}, make(chan error)
	program.Stdout, program.Stderr, program.WaitDelay = output, output, 100*time.Millisecond // a child may keep the pipe open
	go func() {
		runtime.LockOSThread() // the parent that isolate ties it to is this thread
		defer runtime.UnlockOSThread()
		defer p.exited.Store(true)
		started <- program.Start()
		_ = program.Wait() // it is killed, as a rule
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.Process = program.Process
	pattern := regexp.MustCompile(ready)
	Eventually(t, program.Path+" has started", func() bool { return p.exited.Load() || pattern.MatchString(output.String()) })
	if p.Ready = pattern.FindStringSubmatch(output.String()); p.Ready == nil {
		return nil, fmt.Errorf("it has ended, and said:\n%s", output)
	}
	return p, nil
}

// Kill ends the program and its children as a crash would, if it runs, and waits until it has gone.
func (p *Process) Kill(t testing.TB) {
	if !p.exited.Load() {
		p.kill()
	}
	p.Wait(t)
}

// Wait returns once the program has gone.
func (p *Process) Wait(t testing.TB) { Eventually(t, "a program has ended", p.exited.Load) }
