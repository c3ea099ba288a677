package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// redirectPause is the wait before a slot that is moving is tried again.
const redirectPause = 25 * time.Millisecond

// script is Lua that Redis runs atomically.
type script struct {
	source, hash string
	// checked is set if it starts with luaHistory, whose key and argument are added as it is sent.
	checked bool
}

// scripts has them all, once the package is initialised.
var scripts []*script

func newScript(source string) *script {
	s := &script{source, redis.NewScript(source).Hash(), strings.HasPrefix(source, luaHistory)}
	scripts = append(scripts, s)
	return s
}

// command is a call of a script, or else just its arguments.
type command struct {
	script *script
	keys   []string
	args   []any
}

func plain(args ...any) command { return command{args: args} }

func (s *script) with(keys []string, args ...any) command { return command{s, keys, args} }

func (c command) encode(history, stamps string) []any {
	if c.script == nil {
		return c.args
	}
	args := append(make([]any, 0, len(c.keys)+len(c.args)+5), "evalsha", c.script.hash, len(c.keys))
	for _, key := range c.keys {
		args = append(args, key)
	}
	if !c.script.checked {
		return append(args, c.args...)
	}
	args[2] = len(c.keys) + 1
	return append(append(append(args, history), c.args...), stamps)
}

// request is commands that go to a slot's master on one connection. Unless once is set, they must be safe to run again.
type request struct {
	commands []command
	// atomic runs all or none, even while the slot moves. A full Redis then refuses even a read.
	atomic bool
	// replicated waits until a failover can no longer undo them.
	replicated bool
	once       bool
}

// replies has one for each command.
type replies []*redis.Cmd

// err returns the first error. A missing value is none.
func (r replies) err() error {
	for _, reply := range r {
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}

func (r replies) has(prefixes ...string) error {
	for _, reply := range r {
		if err := reply.Err(); err != nil && slices.ContainsFunc(prefixes, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }) {
			return err
		}
	}
	return nil
}

// do sends one command.
func (p *redisSlot) do(ctx context.Context, c command) *redis.Cmd {
	return firstReply(p.send(ctx, request{commands: []command{c}}))
}

func firstReply(all replies, err error) *redis.Cmd {
	if err != nil {
		return redis.NewCmdResult(nil, err)
	}
	return all[0]
}

// run is send for commands of which any failure is one of all.
func (p *redisSlot) run(ctx context.Context, r request) (replies, error) {
	all, err := p.send(ctx, r)
	if refusal := all.err(); refusal != nil {
		return nil, refusal
	}
	return all, err
}

var errNotReplicated = errors.New("no replica has taken the write; check the replicas' load and network")

// send leaves a command's own failure in its reply. With errNotReplicated it returns the replies too.
//
// go-redis would follow a redirect by itself, but would send WAIT to any master. And it would follow ASK,
// where a key that has not arrived yet looks missing. So a request waits until its whole slot is in one place.
func (p *redisSlot) send(ctx context.Context, r request) (replies, error) {
	s, loaded := p.store, false
	for start := time.Now(); ; {
		var all replies
		m, err := p.master(ctx)
		if err == nil {
			all, err = p.exchange(ctx, m, r)
		}
		switch forgotten := all.has("NOSCRIPT"); {
		case forgotten != nil:
			if err := m.loadScripts(ctx); err != nil {
				return nil, err
			} else if loaded || r.once && slices.ContainsFunc(all, func(reply *redis.Cmd) bool { return reply.Err() == nil }) {
				return nil, forgotten
			}
			loaded = true
		case isRedirect(err) && s.cluster != nil && time.Since(start) < searchTimeout:
			if redis.HasErrorPrefix(err, "MOVED") {
				s.cluster.ReloadState(ctx)
			}
			if pause(ctx, redirectPause) != nil {
				return nil, err
			}
		case errors.Is(err, errNotReplicated):
			// A master whose replica has gone cannot fail over, so its own answer to another try is enough.
			awaited := m.replicas()
			if _, failure := s.watch(ctx, m, true); failure != nil || r.once || m.replicas() >= awaited {
				return all, err
			}
		default:
			if err != nil && s.cluster != nil {
				s.cluster.ReloadState(ctx)
			}
			return all, err
		}
	}
}

var redirects = []string{"MOVED", "ASK", "TRYAGAIN"}

func isRedirect(err error) bool {
	return replies{redis.NewCmdResult(nil, err)}.has(redirects...) != nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sentOnce is a command that go-redis must not send again, since its second answer would hide the first.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// exchange makes one round trip.
func (p *redisSlot) exchange(ctx context.Context, m *redisMaster, r request) (replies, error) {
	pipe, history, stamps := m.client.Pipeline(), p.historyKey(), ""
	if slices.ContainsFunc(r.commands, func(c command) bool { return c.script != nil && c.script.checked }) {
		stamps = p.store.stamps.expected(p.index)
	}
	queue := func(args ...any) *redis.Cmd {
		reply := redis.NewCmd(ctx, args...)
		if r.once {
			_ = pipe.Process(ctx, sentOnce{reply}) // it only queues
		} else {
			_ = pipe.Process(ctx, reply)
		}
		return reply
	}
	all, executed, acknowledged := make(replies, len(r.commands)), (*redis.Cmd)(nil), (*redis.Cmd)(nil)
	if r.atomic {
		queue("multi")
	}
	for i, c := range r.commands {
		all[i] = queue(c.encode(history, stamps)...)
	}
	if r.atomic {
		executed = queue("exec")
	}
	awaited := m.replicas()
	if r.replicated && awaited > 0 {
		wait := replicaWait
		if deadline, bounded := ctx.Deadline(); bounded { // leave time to learn that a replica has gone
			wait = max(min(wait, time.Until(deadline)/2), time.Millisecond)
		}
		acknowledged = queue("wait", awaited, wait.Milliseconds())
	}
	sent, _ := pipe.Exec(ctx) // each has its own error
	for _, reply := range sent {
		if _, answered := errors.AsType[redis.Error](reply.Err()); reply.Err() != nil && !answered {
			return nil, reply.Err()
		}
	}
	if err := all.has("MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN"); err != nil {
		return nil, err
	}
	if r.atomic {
		if err := unpackTransaction(all, executed); err != nil {
			return nil, err
		}
	}
	if acknowledged != nil {
		if count, err := acknowledged.Int(); err != nil {
			return all, fmt.Errorf("%w (%s)", errNotReplicated, err.Error())
		} else if count < awaited {
			return all, errNotReplicated
		}
	}
	return all, nil
}

// unpackTransaction replaces the replies that say QUEUED.
func unpackTransaction(queued replies, executed *redis.Cmd) error {
	if err := append(slices.Clip(queued), executed).err(); err != nil {
		return err
	}
	values, err := executed.Slice()
	if err != nil || len(values) != len(queued) {
		return fmt.Errorf("unexpected reply to EXEC: %.100v", executed.Val())
	}
	for i, value := range values {
		if err, failed := value.(error); failed {
			queued[i] = redis.NewCmdResult(nil, err)
		} else {
			queued[i] = redis.NewCmdResult(value, nil)
		}
	}
	return nil
}

// readHash returns no fields for a missing key.
func (p *redisSlot) readHash(ctx context.Context, key string) (map[string]string, error) {
	pairs, err := p.do(ctx, readHashScript.with([]string{key})).StringSlice()
	fields := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0]] = pair[1]
	}
	return fields, err
}

// readHashScript answers alike in both of Redis's protocols.
var readHashScript = newScript(`return redis.pcall('HGETALL', KEYS[1])`)

// stringOf returns nil for a key that is missing or of another type.
func stringOf(reply *redis.Cmd) ([]byte, error) {
	text, err := reply.Text()
	if errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []byte(text), nil
}
