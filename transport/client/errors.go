package client

import (
	"errors"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// Code says why the server ended a connection. A later server may give one that has no name here.
type Code uint64

// The codes. docs/protocol.md says when each is given.
const (
	CodeLoggedOut    = Code(protocol.CodeLoggedOut)
	CodeProtocol     = Code(protocol.CodeProtocol)
	CodeVersion      = Code(protocol.CodeVersion)
	CodeDenied       = Code(protocol.CodeDenied)
	CodeSessionEnded = Code(protocol.CodeSessionEnded)
	CodeReplaced     = Code(protocol.CodeReplaced)
	CodeFull         = Code(protocol.CodeFull)
	CodeUnavailable  = Code(protocol.CodeUnavailable)
	CodeShutdown     = Code(protocol.CodeShutdown)
	CodeTooSlow      = Code(protocol.CodeTooSlow)
	CodeUnreadable   = Code(protocol.CodeUnreadable)
	CodeMoved        = Code(protocol.CodeMoved)
	CodeLimit        = Code(protocol.CodeLimit)
	CodeKicked       = Code(protocol.CodeKicked)
	CodeBanned       = Code(protocol.CodeBanned)
)

// String returns the code's name in the protocol, such as "denied".
func (c Code) String() string { return protocol.Code(c).String() }

var (
	// ErrReconnecting means that the client is between two connections.
	ErrReconnecting = errors.New("the client is reconnecting")
	// ErrSilent is what Handlers.Disconnect gets for a node that stopped answering.
	ErrSilent = errors.New("the server has fallen silent")
	// ErrInDoubt is what Handlers.Undelivered gets for a reliable input whose connection ended before the
	// server had confirmed it. It is not sent again, since it may have run.
	ErrInDoubt = errors.New("the connection ended before the server confirmed the input")
	// ErrInputChanged means that an input was encoded for another build of the game, in which it meant
	// something else. Encode it again.
	ErrInputChanged = errors.New("it was encoded for another build of the game")
	// ErrBacklog refuses a reliable input while 1 MiB of them wait for the server. Send it again later.
	ErrBacklog = errors.New("reliable inputs are being sent faster than the server takes them")

	errBusy = &CloseError{CodeLimit, "the server has too many handshakes under way: try again shortly"}
)

// CloseError is the error of a connection that the server refused or ended. It never changes, so
// any goroutine may read it.
type CloseError struct {
	Code Code
	// Reason is for people.
	Reason string
}

func (c *CloseError) Error() string { return c.Reason }

// Retry reports whether connecting again may succeed and is welcome. It is false, for one, when a
// second login has replaced this one.
func (c *CloseError) Retry() bool { return protocol.Code(c.Code).Retry() }

func explain(err error) error {
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok && closed.Remote {
		return &CloseError{Code: Code(closed.ErrorCode), Reason: closed.ErrorMessage}
	}
	if refused, ok := errors.AsType[*quic.TransportError](err); ok && refused.ErrorCode == quic.ConnectionRefused {
		return errBusy
	}
	return err
}

func hasCode(err error, code Code) bool {
	closed, ok := errors.AsType[*CloseError](err)
	return ok && closed.Code == code
}

// isNetworkFailure reports whether a connection ended without either end having chosen so.
func isNetworkFailure(err error) bool {
	_, chosen := errors.AsType[*quic.ApplicationError](err)
	return !chosen && !errors.Is(err, errHungUp)
}

func isDialerClosed(err error) bool { return errors.Is(err, quic.ErrTransportClosed) }
