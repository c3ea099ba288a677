package transport_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/client"
)

// try logs in once, and returns the server's refusal if there is one.
func try(t *testing.T, options client.Options) *client.CloseError {
	t.Helper()
	options.NoReconnect = true
	c, err := client.Dial(bounded(t), options)
	if closed, ok := errors.AsType[*client.CloseError](err); ok {
		return closed
	}
	must(t, err)
	c.Close()
	return nil
}

func wantClosed(t *testing.T, got *client.CloseError, code client.Code, reason string) {
	t.Helper()
	if got == nil || got.Code != code || !strings.Contains(got.Reason, reason) {
		t.Errorf("the refusal is %v, want the code %s and %q", got, code, reason)
	}
}

func (s *server) wantRefusals(reason string, want float64) {
	s.t.Helper()
	if got := s.Refusals(reason); got != want {
		s.t.Errorf("counted %v refusals for %s, want %v", got, reason, want)
	}
}

func TestConnectionsAreLimited(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Limits.Connections, cfg.Limits.ConnectionsPerAddress = 2, 1
	s := start(t, cfg)
	ann, bob := login(t, client.Dial, s.options("ann")), login(t, client.Dial, s.options("bob"))
	wantClosed(t, try(t, s.options("cat")), client.CodeLimit, "limits.connections")
	greet(t, s.Status().Address, "dan").endsWith(protocol.CodeLimit, "limits.connections")
	s.wantRefusals("connections", 2)
	addUpTo(t, ann, 3)
	bob.Close()
	eventually(t, "the free place is given out", func() bool { return try(t, s.options("cat")) == nil })
}

func TestLoginsAndHandshakesAreLimited(t *testing.T) {
	t.Parallel()
	for limit, reason := range map[string]string{"logins": "limits.logins_per_second", "handshakes": "too many handshakes"} {
		cfg := settings(t)
		if limit == "logins" {
			cfg.Limits.LoginsPerSecond = 1
		} else {
			cfg.Limits.HandshakesPerSecond = 1
		}
		s := start(t, cfg)
		ann := login(t, client.Dial, s.options("ann"))
		var refusal *client.CloseError
		eventually(t, "a client is refused", func() bool {
			refusal = try(t, s.options("bob"))
			return refusal != nil
		})
		wantClosed(t, refusal, client.CodeLimit, reason)
		if retries := s.Refusals("unproven_address"); s.Refusals(limit) == 0 || (retries > 0) != (limit == "handshakes") {
			t.Errorf("counted %v refusals for %s, and %v retries", s.Refusals(limit), limit, retries)
		}
		addUpTo(t, ann, 3)
		eventually(t, "clients get in again", func() bool { return try(t, s.options("bob")) == nil })
	}
}

func TestTheTimeToLogInAndStreamsAreLimited(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Limits.LoginTimeout = time.Second
	s := start(t, cfg)
	idle, halfway := s.dialRaw(true), s.dialRaw(true)
	halfway.write(hello(protocol.Version, "ann")[:5])
	p, _ := visit(t, "https://"+s.Status().Address+protocol.WebPath, "")
	idle.endsWith(nil, protocol.CodeTooSlow, "took more than 1s")
	halfway.endsWith(nil, protocol.CodeTooSlow, "took more than 1s")
	eventually(t, "a page that says nothing is dropped", func() bool { return p.Context().Err() != nil })
	s.wantRefusals("too_slow", 3)

	r := start(t, settings(t)).loginRaw("ann")
	_, err := r.OpenStream()
	must(t, err)
	if _, err := r.OpenStream(); !errors.As(err, new(*quic.StreamLimitReachedError)) {
		t.Errorf("a third stream gave %v", err)
	}
}

func TestAFloodEndsOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.World.Tick = 100 * time.Millisecond
	s := start(t, cfg)
	ann := login(t, client.Dial, s.options("ann"))
	unknownInput := protocol.AppendFrame(nil, protocol.AppendInputMessage(nil, 0, []byte{200}))
	for name, send := range map[string]func(r *raw) error{
		"inputs":   func(r *raw) error { return r.SendDatagram((&protocol.Inputs{}).Append(nil)) },
		"relays":   func(r *raw) error { return r.SendDatagram([]byte{protocol.RelayDatagram, 1}) },
		"messages": func(r *raw) error { _, err := r.stream.Write(unknownInput); return err },
		"padding":  func(r *raw) error { _, err := r.stream.Write(make([]byte, 1000)); return err },
	} {
		r := s.loginRaw(name)
		for deadline := time.Now().Add(patience); send(r) == nil && time.Now().Before(deadline); {
			continue
		}
		r.endsWith(nil, protocol.CodeLimit, "more than 1000")
	}
	s.wantRefusals("flood", 4)
	addUpTo(t, ann, 3)
}

func TestOrdersBeyondTheAllowanceWaitAndNoneIsLost(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	ann := login(t, client.Dial, s.options("ann"))
	const orders, perTick = 200, 4
	var first client.Tick
	ann.Do(func(r *client.Replica) {
		first = r.Tick()
		for range orders {
			must(t, r.Send("add reliably", addend{1}))
		}
	})
	until(t, ann, "all are applied", func(r *client.Replica) bool {
		total := r.Self().Float("Total")
		if total > perTick*float64(r.Tick()-first) {
			t.Fatalf("%v orders were applied in %d ticks", total, r.Tick()-first)
		}
		return total == orders
	})
	if s.Refusals("request_queue_full") == 0 {
		t.Error("no order was counted as waiting")
	}
}

func TestOrdersThatWaitForARestartAreLimited(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	r := loginRaw(t, s.node("a").Addr().String(), "ann")
	g := s.nextGuest()
	done := make(chan error, 1)
	go func() { done <- g.Restart(t.Context(), s.welcome(900)) }()
	r.expect(protocol.WelcomeMessage)
	_, _ = r.stream.Write(slices.Repeat(codec.AppendBytes(nil, slices.Repeat([]byte{protocol.InputMessage}, 8000)), 150)) // it is cut off
	if r.endsWith(nil, protocol.CodeLimit, "waiting for a restart"); <-done == nil {
		t.Error("the restart succeeded")
	}
}

func TestTokensAndNamesAreHandledAsDocumented(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Login.Secret = strings.Repeat("secret", 6)
	s, other := start(t, cfg), start(t, settings(t))
	sign := func(method jwt.SigningMethod, key any, audience string, life time.Duration) client.Options {
		options, claims := s.options(""), jwt.MapClaims{"sub": "ann", "aud": audience, "exp": time.Now().Add(life).Unix()}
		var err error
		options.Token, err = jwt.NewWithClaims(method, claims).SignedString(key)
		must(t, err)
		return options
	}
	resume := func(token string) client.Options {
		options := s.options("")
		options.Resume = token
		return options
	}
	secret, hs256 := []byte(cfg.Login.Secret), jwt.SigningMethodHS256
	valid := sign(hs256, secret, "world", time.Hour)
	ann := login(t, client.Dial, valid)

	wantClosed(t, try(t, sign(hs256, secret, "world", -time.Minute)), client.CodeDenied, "expired")
	wantClosed(t, try(t, sign(hs256, secret, "another", time.Hour)), client.CodeDenied, "not made for this world")
	wantClosed(t, try(t, sign(hs256, secret[1:], "world", time.Hour)), client.CodeDenied, "signature")
	wantClosed(t, try(t, sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "world", time.Hour)), client.CodeDenied, "not signed")
	wantClosed(t, try(t, resume("not base64!")), client.CodeDenied, "malformed")
	wantClosed(t, try(t, other.options(strings.Repeat("n", 64))), client.CodeDenied, "1 to 63 bytes")
	madeUp, _ := token.NewResume("ann")
	for _, foreign := range []string{madeUp, login(t, client.Dial, other.options("ann")).ResumeToken()} {
		wantClosed(t, try(t, resume(foreign)), client.CodeSessionEnded, "")
	}
	addUpTo(t, ann, 3)

	// A login token works again, and its use spends the resume token of the login before.
	again := login(t, client.Dial, valid)
	endsWith(t, ann, client.CodeReplaced)
	wantClosed(t, try(t, resume(ann.ResumeToken())), client.CodeSessionEnded, "")
	resumed := login(t, client.Dial, resume(again.ResumeToken()))
	wantClosed(t, try(t, resume(again.ResumeToken())), client.CodeSessionEnded, "")
	must(t, resumed.Logout(bounded(t)))
	wantClosed(t, try(t, resume(resumed.ResumeToken())), client.CodeSessionEnded, "")
	s.wantRefusals("denied", 5)
	other.wantRefusals("denied", 1)
	s.wantRefusals("session_ended", 5)
}

var rush = flag.Int("rush", 100, "how many clients connect at once")

func TestClientsThatConnectAtOnceAllGetIn(t *testing.T) {
	cfg := settings(t)
	cfg.World.Tick, cfg.World.CommandQueue, cfg.Interest.ViewDistance = 33*time.Millisecond, 65536, 1000
	s := start(t, cfg)
	var logins sync.WaitGroup
	options, started := s.options(""), time.Now()
	options.NoReconnect = true // so that each gets one handshake
	for i := range *rush {
		options := options
		options.Guest = fmt.Sprint(hermit, i)
		logins.Go(func() {
			if c, err := client.Dial(bounded(t), options); err != nil {
				t.Error(err)
			} else {
				t.Cleanup(c.Close)
			}
		})
	}
	if logins.Wait(); !t.Failed() {
		eventually(t, "all are in", func() bool { return s.Status().Connected == *rush })
		t.Logf("%d clients were in after %s", *rush, time.Since(started))
	}
}
