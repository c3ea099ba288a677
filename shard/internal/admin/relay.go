package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Peers is the way to the other processes of the cluster. Any goroutine may use it.
type Peers interface {
	Self() grid.NodeID
	Members() []grid.NodeID
	Name(grid.NodeID) string
	Handle(topic string, receive func(from grid.NodeID, body []byte))
	Send(to grid.NodeID, topic string, body []byte)
}

const (
	askTopic, answerTopic = "admin.ask", "admin.answer"
	// relayTime bounds a request to another node, whose answer may be lost.
	relayTime = 10 * time.Second
)

// relay makes a GET request to any node's handler. Any goroutine may use it.
type relay struct {
	peers   Peers
	handler http.Handler
	serial  atomic.Uint64
	// open maps the serial of each request to a chan *reply.
	open sync.Map
}

// reply is an http.ResponseWriter that keeps what it is given.
type reply struct {
	status int
	header http.Header
	bytes.Buffer
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }

func (l *relay) listen(peers Peers, handler http.Handler) {
	l.peers, l.handler = peers, handler
	l.serial.Store(uint64(time.Now().UnixNano())) // so that no answer to an earlier process fits
	peers.Handle(askTopic, func(from grid.NodeID, body []byte) {
		r := codec.NewReader(body)
		serial, target := r.U64(), string(r.Bytes())
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), relayTime)
			defer cancel()
			answer := l.serve(ctx, target)
			peers.Send(from, answerTopic, append(codec.AppendU16(codec.AppendU64(nil, serial), uint16(answer.status)), answer.Bytes()...))
		}()
	})
	peers.Handle(answerTopic, func(_ grid.NodeID, body []byte) {
		r := codec.NewReader(body)
		found, _ := l.open.LoadAndDelete(r.U64())
		if answers, awaited := found.(chan *reply); awaited {
			answer := &reply{status: int(r.U16())}
			answer.Write(r.Take(r.Len()))
			answers <- answer
		}
	})
}

func (l *relay) serve(ctx context.Context, target string) *reply {
	answer := &reply{status: http.StatusOK, header: http.Header{}}
	if request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil); err != nil {
		fail(answer, err)
	} else {
		l.handler.ServeHTTP(answer, request)
	}
	return answer
}

// get returns the body of a node's answer, or its refusal.
func (l *relay) get(ctx context.Context, node grid.NodeID, target string) (json.RawMessage, error) {
	answer, err := l.exchange(ctx, node, target)
	if err != nil {
		return nil, refuse(http.StatusServiceUnavailable, `the node %s is not answering; "nodes" shows its state`, l.peers.Name(node))
	}
	if answer.status != http.StatusOK {
		failure := adminapi.Failure{Error: fmt.Sprintf("the node %s answered with status %d", l.peers.Name(node), answer.status)}
		_ = json.Unmarshal(answer.Bytes(), &failure) // which otherwise stays as it is
		return nil, refuse(answer.status, "%s", failure.Error)
	}
	return answer.Bytes(), nil
}

func (l *relay) exchange(ctx context.Context, node grid.NodeID, target string) (*reply, error) {
	if node == l.peers.Self() {
		return l.serve(ctx, target), nil
	}
	ctx, cancel := context.WithTimeout(ctx, relayTime)
	defer cancel()
	serial, answers := l.serial.Add(1), make(chan *reply, 1)
	l.open.Store(serial, answers)
	defer l.open.Delete(serial)
	l.peers.Send(node, askTopic, codec.AppendBytes(codec.AppendU64(nil, serial), target))
	return wait.For(ctx, answers)
}

func fetch[T any](ctx context.Context, l *relay, node grid.NodeID, target string) (value T, err error) {
	body, err := l.get(ctx, node, target)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

// fetchAll asks every node at once. The answers of those that fail are left out.
func fetchAll[T any](ctx context.Context, l *relay, target string, within time.Duration) (answers map[grid.NodeID]T, failure error) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	answers = map[grid.NodeID]T{}
	for _, node := range l.peers.Members() {
		asking.Go(func() {
			value, err := fetch[T](ctx, l, node, target)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failure = err
			} else {
				answers[node] = value
			}
		})
	}
	asking.Wait()
	return answers, failure
}
