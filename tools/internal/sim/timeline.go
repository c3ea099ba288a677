package sim

import (
	"container/heap"
	"context"
	"iter"
	"math/rand/v2"
	"time"
)

// timeline is the simulated clock, and all that is going to happen.
type timeline struct {
	now    time.Duration
	random *rand.Rand
	events events
	serial uint64
	tasks  map[*task]bool
}

type event struct {
	at     time.Duration
	serial uint64
	// owner, if set, is the process that does it: later if that is paused, and never if it has died.
	owner *process
	run   func()
}

// events implements heap.Interface.
type events []*event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(*event)) }

func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (t *timeline) schedule(at time.Duration, owner *process, run func()) {
	t.serial++
	heap.Push(&t.events, &event{max(at, t.now), t.serial, owner, run})
}

// next runs the earliest event. There must be one.
func (t *timeline) next() {
	e := heap.Pop(&t.events).(*event)
	switch t.now = e.at; {
	case e.owner == nil || e.owner.running():
		e.run()
	case !e.owner.dead:
		// The goroutines of a process that wakes run in any order.
		t.schedule(e.owner.pausedUntil+t.upTo(time.Millisecond), e.owner, e.run)
	}
}

func (t *timeline) upTo(most time.Duration) time.Duration { return t.between(0, most) }

func (t *timeline) between(least, most time.Duration) time.Duration {
	return least + time.Duration(t.random.Int64N(int64(most-least)+1))
}

func (t *timeline) oneIn(n int) bool { return t.random.IntN(n) == 0 }

func pick[T any](t *timeline, items []T) T { return items[t.random.IntN(len(items))] }

// task is a coroutine, for work that blocks. Other things happen, and its process may pause or die,
// whenever it sleeps.
type task struct {
	owner *process
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
}

type taskKey struct{}

// spawn starts work after a delay. Its context leads to the task.
func (t *timeline) spawn(ctx context.Context, owner *process, delay time.Duration, work func(ctx context.Context)) {
	k := &task{owner: owner}
	k.next, k.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer delete(t.tasks, k)
		k.yield = yield
		work(context.WithValue(ctx, taskKey{}, k))
	})
	t.tasks[k] = true
	k.resumeIn(delay)
}

func (k *task) resumeIn(delay time.Duration) { k.owner.After(delay, func() { k.next() }) }

// sleep fails if the task's context has ended, or the run has.
func sleep(ctx context.Context, d time.Duration) error {
	k := ctx.Value(taskKey{}).(*task)
	if k.resumeIn(d); !k.yield(struct{}{}) {
		return context.Canceled
	}
	return ctx.Err()
}

// close ends the tasks.
func (t *timeline) close() {
	for k := range t.tasks {
		k.owner.dead = true
		k.stop()
	}
}
