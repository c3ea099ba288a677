package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// object is a JSON object.
type object = map[string]any

// message is an answer or an event.
type message struct {
	ID             int
	Type, Method   string
	Error, Message string
	Result, Params json.RawMessage
}

// connection speaks WebDriver BiDi. Any goroutine may use it.
type connection struct {
	socket *websocket.Conn
	// ended is closed once the reader has set err.
	ended chan struct{}
	err   error

	mu      sync.Mutex
	lastID  int
	waiting map[int]chan message
}

// dial connects. onEvent is called in order from one goroutine, and must not call the browser.
func dial(ctx context.Context, url string, onEvent func(method string, params json.RawMessage)) (*connection, error) {
	socket, _, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // the socket has taken it over
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(-1) // for screenshots
	c := &connection{socket: socket, ended: make(chan struct{}), waiting: map[int]chan message{}}
	go func() {
		defer close(c.ended)
		for {
			var m message
			if c.err = wsjson.Read(context.WithoutCancel(ctx), socket, &m); c.err != nil {
				return
			}
			if m.Type == "event" {
				onEvent(m.Method, m.Params)
				continue
			}
			c.mu.Lock()
			if answer, ok := c.waiting[m.ID]; ok {
				answer <- m
				delete(c.waiting, m.ID)
			}
			c.mu.Unlock()
		}
	}()
	return c, nil
}

// call sends a command, and decodes its result unless that is nil.
func (c *connection) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	answer := make(chan message, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.waiting[id] = answer
	c.mu.Unlock()
	if err := wsjson.Write(ctx, c.socket, object{"id": id, "method": method, "params": params}); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	select {
	case m := <-answer:
		if m.Type == "error" {
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(m.Result, result)
	case <-c.ended:
		return fmt.Errorf("%s: the browser has gone: %w", method, c.err)
	case <-ctx.Done():
		return fmt.Errorf("%s: no answer in %s", method, patience)
	}
}

func (c *connection) close() {
	_ = c.socket.CloseNow() // the browser may have been first
	<-c.ended
}
