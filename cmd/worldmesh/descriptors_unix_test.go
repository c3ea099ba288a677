//go:build unix

package main

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
)

func TestAdminConnectionsCannotTakeWhatSavingNeeds(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_STORE_CHECKPOINT_EVERY=20ms")
	s := sh.start(inScript(sh.command("serve", "--json"), `ulimit -n 64 && exec "$@"`))
	for kind, request := range map[string]string{
		"idle":          "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"silent":        "",
		"half a header": "GET /healthz HTTP/1.1\r\nHo",
		"half a body":   "GET /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\nx",
		"streaming":     "GET /v1/handoffs/follow HTTP/1.1\r\nHost: localhost\r\n\r\n",
	} {
		for range 70 {
			conn, err := net.Dial("tcp", s.Admin)
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			_, _ = fmt.Fprint(conn, request) // it may have been closed already
		}
		if answer := s.get("/readyz"); answer != "ok\n" {
			t.Fatalf("with %s connections, /readyz says %q", kind, answer)
		}
		s.awaitCheckpoints(2)
	}
	if s.interrupt(); strings.Contains(s.log.String(), "too many open files") {
		t.Error("the server ran out of file descriptors")
	}
}

// inScript has a shell run the command, as "$@".
func inScript(command *exec.Cmd, script string) *exec.Cmd {
	command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, command.Args...)
	return command
}
