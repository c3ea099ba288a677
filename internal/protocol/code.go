package protocol

import (
	"errors"
	"fmt"
)

// Code says why the server closed a connection. It is the QUIC application error code.
type Code uint64

// The codes.
const (
	CodeLoggedOut Code = iota
	CodeProtocol
	CodeVersion
	CodeDenied
	CodeSessionEnded
	CodeReplaced
	CodeFull
	CodeUnavailable
	CodeShutdown
	CodeTooSlow
	CodeUnreadable
	CodeMoved
	CodeLimit
	CodeKicked
	CodeBanned
)

var codeNames = [...]string{
	"logged_out", "protocol", "version", "denied", "session_ended", "replaced", "full", "unavailable", "shutdown",
	"too_slow", "unreadable", "moved", "limit", "kicked", "banned",
}

// String returns the code's name in logs and metrics.
func (c Code) String() string {
	if c < Code(len(codeNames)) {
		return codeNames[c]
	}
	return "unknown"
}

// Retry reports whether connecting again, unchanged, may succeed and is welcome.
func (c Code) Retry() bool {
	return c == CodeFull || c == CodeUnavailable || c == CodeShutdown || c == CodeTooSlow || c == CodeMoved || c == CodeLimit
}

// Refusal is a code with its explanation for people.
type Refusal struct {
	Code   Code
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// Message returns the refusal as a close message.
func (r *Refusal) Message() []byte { return append([]byte{CloseMessage, byte(r.Code)}, r.Reason...) }

// ReadRefusal reads a close message, after its type.
func ReadRefusal(body []byte) (*Refusal, error) {
	if len(body) == 0 {
		return nil, errors.New("a close message has no code")
	}
	return &Refusal{Code(body[0]), string(body[1:])}, nil
}

// Refuse returns a Refusal.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{code, fmt.Sprintf(format, args...)}
}
