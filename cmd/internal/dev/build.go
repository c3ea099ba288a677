package dev

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// builder compiles one main package, each time into a new file: a running program cannot be overwritten everywhere.
type builder struct {
	pkg, folder, config string
	count               int
}

// build is an executable. Its sums are of that and of the configuration file.
type build struct {
	path string
	sums [2]uint64
}

// newBuilder takes this program's own package if it is in the current module, and otherwise the current folder's.
func newBuilder(ctx context.Context, folder, config string) (*builder, error) {
	candidates := []string{"."}
	if info, ok := debug.ReadBuildInfo(); ok {
		candidates = []string{info.Path, "."}
	}
	const format = `{{if and (eq .Name "main") .Module .Module.Main}}{{.ImportPath}}{{end}}`
	out, err := runGo(ctx, append([]string{"list", "-e", "-find", "-f", format}, candidates...)...)
	if err != nil {
		return nil, fmt.Errorf("dev needs Go and the folder of a game's module: %w", err)
	}
	found := strings.Fields(string(out))
	if len(found) == 0 {
		return nil, errors.New("this folder has no main package: run dev in a game's folder, or make one with \"new DIR\"")
	}
	return &builder{pkg: found[0], folder: folder, config: config}, nil
}

func (b *builder) build(ctx context.Context) (*build, error) {
	b.count++
	// Windows needs the extension, and others do not mind it.
	next := &build{path: filepath.Join(b.folder, fmt.Sprintf("%d.exe", b.count))}
	// Debugging information and the state of the repository would take half of the time.
	if _, err := runGo(ctx, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", next.path, b.pkg); err != nil {
		return nil, err
	}
	program, err := os.ReadFile(next.path)
	if err != nil {
		return nil, err
	}
	config, _ := os.ReadFile(b.config) // the server reports one that cannot be read
	next.sums = [2]uint64{xxhash.Sum64(program), xxhash.Sum64(config)}
	return next, nil
}

// remove leaves what it cannot delete to the end of the session.
func (b *build) remove() { _ = os.Remove(b.path) }

// runGo returns the standard output of the go command, or else its complaint.
func runGo(ctx context.Context, args ...string) ([]byte, error) {
	out, err := exec.CommandContext(ctx, "go", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return nil, errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	return out, err
}
