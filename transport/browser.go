package transport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

const (
	// refusedTimeout is how long a browser that is over a limit has to open a stream and be told so.
	refusedTimeout = 2 * time.Second
	maxHeaderBytes = 8 << 10
)

// webServer turns HTTP/3 connections into WebTransport sessions, one each.
type webServer struct {
	webtransport.Server
	// waiting maps each *quic.Conn to the channel that takes its session.
	waiting sync.Map
}

type sessionKey struct{}

func (s *server) newWebServer() *webServer {
	w := &webServer{}
	// Safari refuses a server that states no limits for a session. QUIC's own are the ones that bind.
	w.Config = &webtransport.Config{MaxIncomingStreams: maxStreams, MaxIncomingUniStreams: maxOneWayStreams, MaxIncomingData: 1 << 60}
	w.CheckOrigin = func(*http.Request) bool { return true } // upgrade has, and has said why not
	w.H3 = &http3.Server{
		Handler: http.HandlerFunc(s.upgrade), MaxHeaderBytes: maxHeaderBytes,
		ConnContext: func(ctx context.Context, conn *quic.Conn) context.Context {
			sessions, _ := w.waiting.Load(conn)
			return context.WithValue(ctx, sessionKey{}, sessions)
		},
	}
	return w
}

func (s *server) upgrade(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != protocol.WebPath {
		http.Error(w, "players connect with WebTransport at "+protocol.WebPath, http.StatusNotFound)
		return
	}
	if client, _ := r.Context().Value(http3.RemoteAddrContextKey).(net.Addr); s.refusesPage(w, r, client) {
		return
	}
	session, err := s.web.Upgrade(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	sessions, _ := r.Context().Value(sessionKey{}).(chan *webtransport.Session)
	select {
	case sessions <- session:
	default:
		_ = session.CloseWithError(webtransport.SessionErrorCode(protocol.CodeProtocol), "a connection has one session")
	}
}

// browser is the carrier of WebTransport.
type browser struct {
	rawQUIC
	session *webtransport.Session
	stream  *webtransport.Stream
}

// serveBrowser logs a WebTransport client in.
func (s *server) serveBrowser(conn *quic.Conn) {
	hangUp := func() { _ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") }
	timeout := s.options.Limits.LoginTimeout
	leave, refusal := s.gate.Enter(conn.RemoteAddr())
	if refusal != nil {
		leave, timeout = func() {}, min(timeout, refusedTimeout)
	}
	login, cancel := context.WithTimeout(conn.Context(), timeout)
	defer cancel()
	keep := context.AfterFunc(s.ctx, hangUp)
	b, err := s.open(login, conn)
	if keep(); err != nil {
		if refusal != nil {
			s.options.Refused(refusal.Limit)
			err = protocol.Refuse(protocol.CodeLimit, "%s", refusal.Reason)
		} else if errors.Is(err, context.DeadlineExceeded) {
			s.options.Refused(protocol.CodeTooSlow.String())
		}
		s.loginFailed(conn.RemoteAddr(), err)
		leave()
		hangUp()
		return
	}

	c := &connection{server: s, carrier: b, datagrams: b.session, out: sendQueue{stream: b.stream, queuesPadding: true}, cleanups: []func(){leave}}
	c.untilGone(b.session.Context(), hangUp)
	c.untilGone(s.ctx, func() { c.Close(errShutdown) })
	if refusal != nil {
		c.end(c.overLimit(refusal.Limit, "%s", refusal.Reason))
	} else if err := c.play(login, b.stream); err != nil {
		c.end(err)
	}
}

// open serves HTTP/3 on a connection, and waits for a session and its stream.
func (s *server) open(ctx context.Context, conn *quic.Conn) (b *browser, err error) {
	sessions := make(chan *webtransport.Session, 1)
	s.web.waiting.Store(conn, sessions)
	s.tasks.Go(func() {
		defer s.web.waiting.Delete(conn)
		_ = s.web.ServeQUICConn(conn) // then no session comes
	})
	select {
	case session := <-sessions:
		b = &browser{rawQUIC: rawQUIC{conn}, session: session}
		b.stream, err = session.AcceptStream(ctx)
		return b, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// hungUp reports whether a stream's error means that its session is over.
func (b *browser) hungUp(err error) bool {
	_, closed := errors.AsType[*webtransport.SessionError](err)
	_, broken := errors.AsType[*http3.Error](err)
	return closed || broken || b.session.Context().Err() != nil
}

// dismiss says why on the stream, since a session's own close can be cut off by the end of
// its streams, and then a page sees only that the connection was lost.
func (b *browser) dismiss(c *connection, why *protocol.Refusal) {
	c.announce(why.Message())
	_ = b.stream.SetReadDeadline(time.Now()) // it cannot fail
	if !c.hangsUp() {
		_ = b.session.CloseWithError(webtransport.SessionErrorCode(why.Code), why.Reason)
	}
}
