package main

import (
	"runtime"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
)

// On amd64, math.Exp rounds differently if the processor has FMA, which GODEBUG can hide from it.
func TestNodeThatComputesDifferentlyIsRefused(t *testing.T) {
	if runtime.GOARCH != "amd64" || !cpu.X86.HasFMA {
		t.Skip("it needs an amd64 processor with FMA")
	}
	t.Parallel()
	sh := newShell(t, "WORLDMESH_STORE_REDIS="+redistest.Start(t, "--appendonly", "yes").URL, "WORLDMESH_CLUSTER_PEER=127.0.0.1:0")
	sh.serve("--node", "a")
	sh.env = append(sh.env, "GODEBUG=cpu.fma=off", "WORLDMESH_LOG_LEVEL=error", "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=1s")
	sh.fails("the arithmetic of this build and processor is amd64 #", "serve", "--node", "b", "--data", "b")
}
