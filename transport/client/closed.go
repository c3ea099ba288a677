package client

import (
	"errors"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/wire"
)

// Code says why the server ended a connection.
type Code = wire.Code

// The codes. docs/protocol.md says when each is given.
const (
	CodeLoggedOut    = wire.CodeLoggedOut
	CodeProtocol     = wire.CodeProtocol
	CodeVersion      = wire.CodeVersion
	CodeDenied       = wire.CodeDenied
	CodeSessionEnded = wire.CodeSessionEnded
	CodeReplaced     = wire.CodeReplaced
	CodeFull         = wire.CodeFull
	CodeUnavailable  = wire.CodeUnavailable
	CodeShutdown     = wire.CodeShutdown
	CodeTooSlow      = wire.CodeTooSlow
	CodeUnreadable   = wire.CodeUnreadable
	CodeMoved        = wire.CodeMoved
	CodeLimit        = wire.CodeLimit
)

var (
	// ErrReconnecting means that the client is between two connections.
	ErrReconnecting = errors.New("the client is reconnecting")
	// ErrSilent is what Handlers.Disconnect gets for a node that stopped answering.
	ErrSilent = errors.New("the server has fallen silent")

	errBusy = &Closed{CodeLimit, "the server has too many handshakes under way: try again shortly"}
)

// Closed is the error of a connection that the server refused or ended.
type Closed struct {
	Code Code
	// Reason is for people.
	Reason string
}

func (c *Closed) Error() string { return c.Reason }

// Retry reports whether connecting again may succeed and is welcome. It is false, for one, when a
// second login has replaced this one.
func (c *Closed) Retry() bool { return c.Code.Retry() }

func explain(err error) error {
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok && closed.Remote {
		return &Closed{Code: Code(closed.ErrorCode), Reason: closed.ErrorMessage}
	}
	if refused, ok := errors.AsType[*quic.TransportError](err); ok && refused.ErrorCode == quic.ConnectionRefused {
		return errBusy
	}
	return err
}

func hasCode(err error, code Code) bool {
	closed, ok := errors.AsType[*Closed](err)
	return ok && closed.Code == code
}

// isNetworkFailure reports whether a connection ended without either end having chosen so.
func isNetworkFailure(err error) bool {
	_, chosen := errors.AsType[*quic.ApplicationError](err)
	return !chosen
}

func isDialerClosed(err error) bool { return errors.Is(err, quic.ErrTransportClosed) }
