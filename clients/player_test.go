package clients_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// program is a client library's player, as README.md describes it.
type program struct {
	name, transport string
	command         []string
}

// event is a line of a program's output.
type event struct {
	Event       string   `json:"event"`
	Avatar      string   `json:"avatar,omitempty"`
	Space       string   `json:"space,omitempty"`
	ID          string   `json:"id,omitempty"`
	Text        string   `json:"text,omitempty"`
	Code        string   `json:"code,omitempty"`
	ResumeToken string   `json:"resume_token,omitempty"`
	Connected   bool     `json:"connected,omitempty"`
	Predicted   point    `json:"predicted,omitzero"`
	Transfers   int      `json:"transfers,omitempty"`
	Total       int      `json:"total,omitempty"`
	Entities    []entity `json:"entities,omitempty"`
}

type point [2]float64

type entity struct {
	ID    string `json:"id"`
	Pos   point  `json:"pos"`
	Score int    `json:"score"`
	Items []int  `json:"items"`
}

// process is a running program. Only the test's goroutine may use it.
type process struct {
	t      *testing.T
	name   string
	stdin  io.WriteCloser
	stderr testkit.Log
	// exited is closed once exit is set.
	exited chan struct{}
	exit   error

	mu     sync.Mutex
	events map[string][]event
	// entered are the entities that the callbacks have put in view.
	entered map[string]bool
}

// logIn returns once the program has had its welcome. It tries again, since a starved node refuses logins for a while.
func (p program) logIn(t *testing.T, name string, args ...string) (r *process) {
	t.Helper()
	for attempt := range 5 {
		time.Sleep(time.Duration(attempt) * time.Second)
		r = p.start(t, name, args...)
		eventually(t, name+" logs in or exits", func() bool { return r.hasExited() || len(r.all("welcome")) > 0 })
		if len(r.all("welcome")) > 0 {
			break
		}
		t.Logf("%s could not log in: %s", name, &r.stderr)
	}
	r.await("welcome", 0)
	return r
}

func (p program) start(t *testing.T, name string, args ...string) *process {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), p.command[0], slices.Concat(p.command[1:], []string{p.transport}, args)...)
	r := &process{t: t, name: name, exited: make(chan struct{}), events: map[string][]event{}, entered: map[string]bool{}}
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	r.stdin, err = cmd.StdinPipe()
	must(t, err)
	cmd.Stderr = &r.stderr
	must(t, cmd.Start())
	go func() {
		defer close(r.exited)
		lines := bufio.NewScanner(stdout)
		for lines.Buffer(nil, 1<<20); lines.Scan(); {
			r.take(lines.Bytes())
		}
		r.exit = cmd.Wait()
	}()
	t.Cleanup(func() {
		if <-r.exited; t.Failed() {
			view := r.all("view")
			t.Logf("%s had the welcomes %+v\nand last the view %+v\n%s", name, r.all("welcome"), view[max(len(view)-1, 0):], &r.stderr)
		}
	})
	return r
}

func (p *process) take(line []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var e event
	if err := json.Unmarshal(line, &e); err != nil {
		p.t.Errorf("%s printed %q: %v", p.name, line, err)
	}
	p.events[e.Event] = append(p.events[e.Event], e)
	switch e.Event {
	case "error":
		p.t.Errorf("%s reports: %s", p.name, e.Text)
	case "enter", "leave":
		if p.entered[e.ID] == (e.Event == "enter") {
			p.t.Errorf("%s: %s of %s comes out of turn", p.name, e.Event, e.ID)
		}
		if p.entered[e.ID] = true; e.Event == "leave" {
			delete(p.entered, e.ID)
		}
	case "view":
		if len(e.Entities) != len(p.entered) || slices.ContainsFunc(e.Entities, func(e entity) bool { return !p.entered[e.ID] }) {
			p.t.Errorf("%s has the view %+v, but its callbacks made it %v", p.name, e.Entities, p.entered)
		}
	}
}

// all returns the events of one name so far.
func (p *process) all(name string) []event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.events[name])
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// await returns the event of a name that follows the first n of them.
func (p *process) await(name string, n int) event {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%s prints %s number %d", p.name, name, n+1), func() bool {
		exited := p.hasExited()
		if len(p.all(name)) <= n && exited {
			p.t.Fatalf("%s has exited with %v after %+v, and owes a %s", p.name, p.exit, p.all("closed"), name)
		}
		return len(p.all(name)) > n
	})
	return p.all(name)[n]
}

func (p *process) send(words ...any) {
	p.t.Helper()
	if _, err := fmt.Fprintln(p.stdin, words...); err != nil {
		p.t.Fatalf("%s takes no more commands: %v", p.name, err)
	}
}

// ask sends a command, and returns a function that waits for its answer.
func (p *process) ask(answer string, words ...any) func() event {
	p.t.Helper()
	n := len(p.all(answer))
	p.send(words...)
	return func() event { return p.await(answer, n) }
}

func (p *process) awaitExit() {
	p.t.Helper()
	if eventually(p.t, p.name+" exits", p.hasExited); p.exit != nil {
		p.t.Errorf("%s has exited with %v", p.name, p.exit)
	}
}
