package redistest

import (
	"os"
	"strings"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// Backup copies what Redis has persisted so far. restore kills Redis and starts it on that copy, as
// an operator's restore does, or a power cut that takes the last writes.
func (s *Server) Backup() (restore func()) {
	s.t.Helper()
	backup := s.t.TempDir()
	testkit.Must(s.t, os.CopyFS(backup, os.DirFS(s.dir)))
	return func() {
		s.t.Helper()
		s.Kill()
		s.dir = s.t.TempDir()
		testkit.Must(s.t, os.CopyFS(s.dir, os.DirFS(backup)))
		s.Restart()
	}
}

// StartReplica runs a replica of a Redis without a password, and returns once that counts it.
func (s *Server) StartReplica() *Server {
	s.t.Helper()
	ctx, master := s.t.Context(), s.client("")
	testkit.Must(s.t, master.ConfigSet(ctx, "repl-diskless-sync-delay", "0").Err())
	replica := Start(s.t, "--replicaof", "127.0.0.1", s.port)
	testkit.Eventually(s.t, "the replica follows", func() bool { return strings.Contains(master.Info(ctx, "replication").Val(), "state=online") })
	return replica
}

// CutOffReplica freezes the replica and makes the master drop it, so that it gets no more writes.
func (g *Group) CutOffReplica() {
	g.t.Helper()
	g.Replica.Pause()
	testkit.Must(g.t, g.Master.client(g.passwords.Redis).ClientKillByFilter(g.t.Context(), "TYPE", "replica").Err())
}
