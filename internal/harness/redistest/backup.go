package redistest

import (
	"os"
	"strings"
	"time"
)

// Backup copies what Redis has persisted so far. restore kills Redis and starts it on that copy, as
// an operator's restore does, or a power cut that takes the last writes.
func (s *Server) Backup() (restore func()) {
	s.t.Helper()
	backup := s.t.TempDir()
	if err := os.CopyFS(backup, os.DirFS(s.dir)); err != nil {
		s.t.Fatal(err)
	}
	return func() {
		s.t.Helper()
		s.Kill()
		s.dir = s.t.TempDir()
		if err := os.CopyFS(s.dir, os.DirFS(backup)); err != nil {
			s.t.Fatal(err)
		}
		s.Restart()
	}
}

// StartReplica runs a replica of a Redis without a password, and returns once that counts it.
func (s *Server) StartReplica() *Server {
	s.t.Helper()
	ctx, master := s.t.Context(), s.client("")
	if err := master.ConfigSet(ctx, "repl-diskless-sync-delay", "0").Err(); err != nil {
		s.t.Fatal(err)
	}
	replica := Start(s.t, "--replicaof", "127.0.0.1", s.port)
	for deadline := time.Now().Add(patience); !strings.Contains(master.Info(ctx, "replication").Val(), "state=online"); {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			s.t.Fatal("still waiting for the replica")
		}
	}
	return replica
}

// CutOffReplica freezes the replica and makes the master drop it, so that it gets no more writes.
func (g *Group) CutOffReplica() {
	g.t.Helper()
	g.Replica.Pause()
	if err := g.Master.client(g.passwords.Redis).ClientKillByFilter(g.t.Context(), "TYPE", "replica").Err(); err != nil {
		g.t.Fatal(err)
	}
}
