package loop

import (
	"errors"
	"log/slog"
	"time"
)

// Job is Every for work that comes and goes: it has no timer while it is idle. Only the loop may use it.
type Job struct {
	Scope  *Scope
	Period time.Duration
	Log    *slog.Logger
	What   string
	// Needed is asked after each round whether another is to follow.
	Needed func() bool
	Run    func(done func(error))

	// alarm numbers the timers. Only the last counts.
	alarm                          int
	awake, running, again, failing bool
}

// Wake has a round start within a period.
func (j *Job) Wake() {
	if !j.awake {
		j.awake = true
		j.after(j.Period)
	}
}

// Hurry has a round start as soon as it can, unless the last has failed.
func (j *Job) Hurry() {
	switch {
	case j.failing:
		j.Wake()
	case j.running:
		j.again = true
	default:
		j.awake = true
		j.after(0)
	}
}

func (j *Job) after(delay time.Duration) {
	j.alarm++
	alarm := j.alarm
	j.Scope.After(delay, func() {
		if alarm == j.alarm {
			j.round()
		}
	})
}

func (j *Job) round() {
	started := j.Scope.Now()
	j.running, j.again = true, false
	j.Run(func(err error) {
		j.running, j.failing = false, logOutcome(j.Log, j.What, j.failing, err)
		if j.awake = j.Needed(); j.awake && j.again && !j.failing {
			j.after(0)
		} else if j.awake {
			j.after(max(j.Period-j.Scope.Now().Sub(started), 0))
		}
	})
}

// logOutcome returns whether a job is failing, given whether it was.
func logOutcome(log *slog.Logger, what string, failing bool, err error) bool {
	switch {
	case errors.Is(err, ErrSkipped) || failing == (err != nil):
		return failing
	case failing:
		log.Info(what + " works again")
	default:
		log.Error(what+" fails; play goes on, and it will be tried again", "error", err)
	}
	return !failing
}
