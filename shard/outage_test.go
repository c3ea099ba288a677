package shard_test

import (
	"net"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/transport/client"
)

func (s *server) awaitLog(text string) {
	s.t.Helper()
	eventually(s.t, "the log says "+text, func() bool { return len(s.log.with(text)) > 0 })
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
	s.guest("bob")
	s.stop()
	start(t, cfg).guest("ann").wantCharacter(away, 3)
}

func TestEmptiedRedisIsReportedOnceAndARestartedOneIsNot(t *testing.T) {
	cfg, redis, operator := onRedis(t)
	s := start(t, cfg)
	ann := s.guest("ann")
	ann.count(1, 3)
	eventually(t, "the character is stored", func() bool { return operator.HExists(t.Context(), "worldmesh:player:ann", "record").Val() })
	const report = "Redis has been emptied"
	redis.Restart()
	s.awaitCheckpoint()
	if lines := s.log.with(report); len(lines) > 0 {
		t.Errorf("a restart that lost nothing gave %q", lines)
	}

	must(t, operator.FlushAll(t.Context()).Err())
	s.awaitLog(report)
	ann.logout()
	s.guest("ann").wantCharacter(home, 3)
	s.passTicks(client.Tick(time.Second / cfg.World.Tick))
	if lines := s.log.with(report); len(lines) != 1 {
		t.Errorf("the log has %q", lines)
	}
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
