// Package swarm plays many bots over real connections, and measures what they experience.
package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Options configure a swarm.
type Options struct {
	// Admin tells where the server is, and mints the bots' tokens.
	Admin     *adminapi.Client
	Players   int
	Prefix    string
	Pattern   bot.Pattern
	NewBrain  func() bot.Brain
	Transport client.Transport
	// Loss and Delay apply to every UDP packet, each way.
	Loss  float64
	Delay time.Duration
	// Churn, unless it is zero, is how long a bot plays on average before it leaves and comes back.
	Churn time.Duration
}

// Swarm is a set of bots that are playing. One goroutine at a time may use it.
type Swarm struct {
	options Options
	players []*player
	// byID has the *player of each avatar.
	byID    sync.Map
	dialers []*client.Dialer
	// nodes are where bots log in.
	nodes []client.Node

	latency, positionError histogram
	// problem is the first thing that went wrong for any bot.
	problem atomic.Pointer[string]
}

// GCPercent suits a process that only runs bots. It spends memory to keep them, who cost more than
// the server, from being the bottleneck.
const GCPercent = 400

const (
	// A socket serves socketShare bots, and joiners of them log in at a time.
	socketShare, joiners = 1000, 128
	// attempts is how often a bot tries to join, since a handshake on a bad link can time out
	// and a cluster takes nobody while it recovers. Each waits retryPause longer than the last.
	attempts, retryPause = 6, 200 * time.Millisecond
)

// Start returns once every bot has joined, each node having its share. They play until Stop.
func Start(ctx context.Context, options Options) (*Swarm, error) {
	status, err := options.Admin.Status(ctx)
	if err != nil {
		return nil, err
	}
	if options.Transport == client.WebSocket && !status.WebSocket {
		return nil, errors.New("the server takes no WebSockets: set its server.websocket to true, or use --transport quic")
	}
	server, err := reachable(status.Address, options.Admin.Host())
	if err != nil {
		return nil, err
	}
	s := &Swarm{options: options}
	for i := range options.Players {
		s.players = append(s.players, &player{swarm: s, name: fmt.Sprintf("%s%d", options.Prefix, i+1)})
	}
	if err := s.openSockets(server); err != nil {
		s.Stop()
		return nil, err
	}
	// The first bot learns of the other nodes.
	s.nodes = []client.Node{{Address: server.String(), CertificateSHA256: status.CertificateSHA256, WebSocketURL: status.WebSocketURL}}
	if err := s.join(ctx, 0, ""); err != nil {
		s.Stop()
		return nil, err
	}
	s.nodes = s.players[0].client.Nodes()
	joins, joining := errgroup.WithContext(ctx)
	joins.SetLimit(joiners)
	for i := 1; i < len(s.players) && joining.Err() == nil; i++ {
		joins.Go(func() error { return s.join(joining, i, "") })
	}
	if err := cmp.Or(joins.Wait(), ctx.Err()); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// reachable resolves the server's address. One that listens everywhere is where its admin is.
func reachable(address, adminHost string) (*net.UDPAddr, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("the server states the address %q: %w", address, err)
	}
	if net.ParseIP(host).IsUnspecified() {
		host = adminHost
	}
	return net.ResolveUDPAddr("udp", net.JoinHostPort(host, port))
}

func (s *Swarm) openSockets(server *net.UDPAddr) error {
	local := &net.UDPAddr{}
	if server.IP.IsLoopback() {
		local.IP = server.IP
	}
	for n := 0; n < len(s.players); n += socketShare {
		socket, err := net.ListenUDP("udp", local)
		if err != nil {
			return err
		}
		var conn net.PacketConn = socket
		if s.options.Loss > 0 || s.options.Delay > 0 {
			conn = newBadLink(socket, s.options.Loss, s.options.Delay)
		}
		s.dialers = append(s.dialers, client.NewDialer(conn))
	}
	return nil
}

// join logs bot i in. Where a real player has its name, it takes that name with a number added.
func (s *Swarm) join(ctx context.Context, i int, resume string) error {
	p := s.players[i]
	for n := 2; ; n++ {
		err := s.dial(ctx, i, resume)
		if err == nil {
			p.client.Do(func(r *client.Replica) { s.byID.Store(r.Avatar(), p) })
		}
		if closed, refused := errors.AsType[*client.CloseError](err); !refused || closed.Reason != token.ErrNotABot.Error() {
			return err
		}
		p.name, p.token, resume = fmt.Sprintf("%s%d-%d", s.options.Prefix, i+1, n), "", ""
	}
}

func (s *Swarm) playerOf(avatar client.ID) *player {
	found, _ := s.byID.Load(avatar)
	p, _ := found.(*player)
	return p
}

// dial connects bot i to its share of the nodes, or else to the next.
func (s *Swarm) dial(ctx context.Context, i int, resume string) error {
	p := s.players[i]
	first, err := s.options.Admin.BotToken(ctx, p.name)
	if err != nil && p.token == "" {
		return err
	}
	// The node that makes tokens may be the one that has died, and the last lasts a while.
	p.token = cmp.Or(first, p.token)
	name, last := p.name, p.token
	options := client.Options{Token: last, Resume: resume, Handlers: p.handlers(), NewToken: func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		fresh, _ := s.options.Admin.BotToken(ctx, name)
		return cmp.Or(fresh, last), nil
	}}
	for attempt := 0; ; attempt++ {
		time.Sleep(time.Duration(attempt) * retryPause)
		node := s.nodes[(i+attempt)%len(s.nodes)]
		options.Address, options.CertificateSHA256 = node.Address, node.CertificateSHA256
		if options.Transport = s.options.Transport; options.Transport == client.WebSocket && node.WebSocketURL != "" {
			options.Address, options.CertificateSHA256 = node.WebSocketURL, ""
		}
		joined, err := s.dialers[i/socketShare].Dial(ctx, options)
		if err == nil {
			p.client = joined
			return nil
		}
		if closed, refused := errors.AsType[*client.CloseError](err); attempt+1 == attempts || ctx.Err() != nil || refused && !closed.Retry() {
			return fmt.Errorf("bot %q: %w", p.name, err)
		}
	}
}

func (s *Swarm) note(p *player, err error) {
	s.problem.CompareAndSwap(nil, new(p.name+": "+err.Error()))
}

// logoutTimeout bounds the wait for all bots to be saved.
const logoutTimeout = 10 * time.Second

// Stop logs the bots out.
func (s *Swarm) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
	defer cancel()
	var logouts sync.WaitGroup
	for _, p := range s.players {
		if c := p.client; c != nil {
			logouts.Go(func() { _ = c.Logout(ctx) }) // otherwise its grace period runs out
		}
	}
	logouts.Wait()
	for _, dialer := range s.dialers {
		_ = dialer.Close()
	}
}
