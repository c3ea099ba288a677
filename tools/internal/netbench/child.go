package netbench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
)

// child is another run of this program, which prints lines of JSON.
type child struct {
	name  string
	lines *json.Decoder
	// stop ends the process and waits for it. It may be called more than once.
	stop func()
}

func startChild(ctx context.Context, args []string, env ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, self, args...)
	command.Env, command.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, err
	}
	stop := sync.OnceFunc(func() { _, _ = command.Process.Kill(), command.Wait() })
	return &child{name: args[0], lines: json.NewDecoder(out), stop: stop}, nil
}

func (c *child) read(line any) error {
	if err := c.lines.Decode(line); err != nil {
		return fmt.Errorf("the %s process ended early (%w): see its message above", c.name, err)
	}
	return nil
}
