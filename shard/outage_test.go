package shard_test

import (
	"net"
	"net/http"
	"testing"

	"github.com/worldmesh/worldmesh/transport/client"
)

func (s *server) awaitLog(text string) {
	s.t.Helper()
	eventually(s.t, "the log says "+text, func() bool { return len(s.Log.With(text)) > 0 })
}

func (s *server) awaitReady() {
	s.t.Helper()
	eventually(s.t, "the server is ready", func() bool { status, _ := s.Get("/readyz"); return status == http.StatusOK })
}

func TestSlowRedisRefusesLoginsAndLosesNothing(t *testing.T) {
	cfg, redis, _ := onRedis(t)
	s := start(t, cfg)
	ann := s.guest("ann")

	redis.Pause()
	ann.walk(away)
	ann.count(1, 3)
	if !s.refuses(client.Options{Guest: "bob"}, client.CodeUnavailable, "try again") {
		t.Error("a client is told not to retry")
	}
	s.awaitLog("it is slow or cut off: check its load")

	redis.Resume()
	s.awaitCheckpoint() // until then newcomers are refused
	s.guest("bob")
	s.Stop()
	start(t, cfg).guest("ann").wantCharacter(away, 3)
}

func TestPeerPortInUseIsNamedAndLeavesTheClusterAlone(t *testing.T) {
	f := newFleet(t)
	taken, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, taken.Close()) }()
	first, cfg := f.start("a")[0], f.settings("b")
	cfg.Cluster.Peer = taken.LocalAddr().String()
	wantNoStart(t, cfg, cfg.Cluster.Peer, "--peer")
	first.wantNodes("a")
}
