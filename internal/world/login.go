package world

import "context"

// Applicant is someone who asks to log in. It belongs to the hook that gets it.
type Applicant struct {
	Name       string
	Guest, Bot bool
	Claims     map[string]any
}

// Verdict is the game's answer to an Applicant. It is a plain value.
type Verdict struct {
	Refuse    string
	SkipQueue bool
}

// LoginHook is the game's say in who logs in. It may block, and may panic.
type LoginHook func(context.Context, Applicant) (Verdict, error)
