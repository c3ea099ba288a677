package dev

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
)

// Flag makes "serve" print a Ready in place of its announcement, and stop when its standard input ends. Unlike a signal that works
// on Windows, and it also stops a server whose "dev" was killed.
const Flag = "under-dev"

// Ready says that the server takes players. It is a plain value.
type Ready struct {
	// Announcement is what "serve" would have printed. It is never empty.
	Announcement string `json:"dev_announcement"`
	// Flags give the next server the ports that the system has chosen for this one.
	Flags []string `json:"flags"`
}

// server is a process of "serve".
type server struct {
	stdin io.Closer
	// gone is closed once the process has ended, with err.
	gone chan struct{}
	err  error
}

// startServer waits until the server is ready. A server that fails has said why on stderr.
func startServer(ctx context.Context, program string, flags []string, stdout, stderr io.Writer) (*server, Ready, error) {
	process := exec.CommandContext(ctx, program, append([]string{"serve", "--" + Flag}, flags...)...)
	output, printed := io.Pipe()
	process.Stdout, process.Stderr = printed, stderr
	stdin, err := process.StdinPipe()
	if err != nil {
		return nil, Ready{}, err
	}
	process.Cancel = stdin.Close // a kill would lose the last save
	if err := process.Start(); err != nil {
		return nil, Ready{}, err
	}
	s := &server{stdin: stdin, gone: make(chan struct{})}
	go func() {
		if _ = process.Wait(); !process.ProcessState.Success() {
			s.err = fmt.Errorf("the server has ended with %s", process.ProcessState)
		}
		_ = printed.Close()
		close(s.gone)
	}()
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadBytes('\n')
		var ready Ready
		if json.Unmarshal(line, &ready) == nil && ready.Announcement != "" {
			go forward(stdout, lines)
			return s, ready, nil
		}
		if _, _ = stdout.Write(line); err != nil { // the game's own print
			<-s.gone
			return nil, Ready{}, fmt.Errorf("the server did not start (%s): see above", process.ProcessState)
		}
	}
}

// forward keeps reading when nobody takes the output, so that the server never waits.
func forward(to io.Writer, from io.Reader) {
	_, _ = io.Copy(to, from)
	_, _ = io.Copy(io.Discard, from)
}

// stop returns once the server has saved the world and ended.
func (s *server) stop() error {
	_ = s.stdin.Close() // it is already closed if the process has ended
	<-s.gone
	return s.err
}
