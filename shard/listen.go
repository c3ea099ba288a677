package shard

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/config"
	"github.com/worldmesh/worldmesh/transport"
)

// listen opens the players' address. It lasts through every era.
func (s *Shard) listen() (err error) {
	server := s.config.Server
	s.transport, err = transport.Listen(transport.Options{
		Address: server.Listen, CertFile: server.CertFile, KeyFile: server.KeyFile, DataDir: s.config.Store.Data,
		Sockets: server.Sockets, PlainSocket: server.PlainSocket, NextTick: s.nextTick,
		Secret: s.secret, Lobby: s.porch, Traffic: &s.traffic, Refused: s.metrics.Refused, Log: s.log,
	})
	return err
}

func (s *Shard) nextTick(after time.Time) time.Time {
	if e := s.era.Load(); e != nil {
		return e.clock.NextTick(after)
	}
	return after.Add(s.rules.Period)
}

func (s *Shard) admitsGuests() bool {
	guests := s.config.Login.Guests
	return guests == "always" || guests == "loopback" && config.IsLoopback(s.config.Server.Listen)
}
