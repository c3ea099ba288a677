//go:build unix

package main

import (
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
)

func TestKilledNodesAreNoticedWithoutTheTimeoutAndTakeTheirPlacesAgain(t *testing.T) {
	t.Parallel()
	const timeout = 20 * time.Second
	sh := newShell(t, "WORLDMESH_STORE_REDIS="+redistest.Start(t).URL, noTransfers, fmt.Sprint("WORLDMESH_CLUSTER_FAILURE_TIMEOUT=", timeout))
	nodes, peers := make([]*server, 3), make([]string, 3)
	start := func(i int) {
		nodes[i] = sh.serve("--regions", "2x2", "--node", fmt.Sprint("n", i), "--data", fmt.Sprint("data", i), "--peer", peers[i])
	}
	for i := range nodes {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		peers[i] = free.Addr().String()
		must(t, free.Close())
		start(i)
	}
	survivor := nodes[2]
	survivor.awaitNodes(3)

	killed := time.Now()
	must(t, nodes[0].Process.Kill())
	must(t, nodes[1].Process.Kill())
	eventually(t, "the world has recovered", func() bool { return survivor.recoveries() > 0 })
	if took := time.Since(killed); took > timeout/2 {
		t.Errorf("the recovery took %v", took)
	}
	start(0)
	start(1)
	survivor.awaitNodes(3)

	nodes[0].kill()
	start(0)
	survivor.awaitNodes(3)
	if generations := survivor.recoveries(); generations != 2 {
		t.Errorf("two failures caused %v recoveries", generations)
	}
}

func TestNodeThatGetsNoCPUForLongerThanTheTimeoutIsWaitedFor(t *testing.T) {
	f := newFleet(t, redistest.Start(t).URL, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=3s")
	f.nodes[0].awaitNodes(3)
	must(t, f.nodes[1].Process.Signal(syscall.SIGSTOP))
	eventually(t, "the timeout has passed", func() bool { return len(f.nodes[0].log.With("its process still exists")) > 0 })
	must(t, f.nodes[1].Process.Signal(syscall.SIGCONT))
	if f.nodes[0].awaitNodes(3); f.nodes[0].recoveries() != 0 {
		t.Error("the slow node was taken for dead")
	}
}
