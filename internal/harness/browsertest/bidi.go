package browsertest

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// object is a JSON object.
type object = map[string]any

// message is an answer or an event.
type message struct {
	Type, Method   string
	Error, Message string
	Result, Params json.RawMessage
}

// connection speaks WebDriver BiDi. One goroutine at a time may use it.
type connection struct {
	socket *websocket.Conn
	lastID int
	// answers is closed once the reader has set err.
	answers chan message
	err     error
}

// dial connects. onEvent is called in order from one goroutine, and must not call the browser.
func dial(ctx context.Context, url string, onEvent func(method string, params json.RawMessage)) (*connection, error) {
	socket, _, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // the socket has taken it over
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(-1) // for screenshots
	c := &connection{socket: socket, answers: make(chan message)}
	go func() {
		defer close(c.answers)
		for {
			var m message
			if c.err = wsjson.Read(context.WithoutCancel(ctx), socket, &m); c.err != nil {
				return
			}
			if m.Type == "event" {
				onEvent(m.Method, m.Params)
			} else {
				c.answers <- m
			}
		}
	}()
	return c, nil
}

// call sends a command, and decodes its result unless that is nil.
func (c *connection) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = c.socket.CloseNow() })() // a browser that hangs is of no more use
	c.lastID++
	if err := wsjson.Write(ctx, c.socket, object{"id": c.lastID, "method": method, "params": params}); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	switch m, ok := <-c.answers; {
	case !ok:
		return fmt.Errorf("%s: the browser has gone, or hangs: %w", method, c.err)
	case m.Type == "error":
		return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
	case result != nil:
		return json.Unmarshal(m.Result, result)
	}
	return nil
}

func (c *connection) close() {
	_ = c.socket.CloseNow() // the browser may have been first
	<-c.answers
}
