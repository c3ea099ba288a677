package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/persist/saves"
	"github.com/worldmesh/worldmesh/internal/store/backend"
)

const manyCharacters = 100_000

// BenchmarkSavesCheck runs the built command on copies of a released character, each of which has all
// the game's migrations before it.
func BenchmarkSavesCheck(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "worldmesh")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	record := releasedCharacter(b)
	for name, url := range map[string]string{"embedded": "", "redis": redistest.Start(b).URL} {
		b.Run(name, func(b *testing.B) {
			folder := b.TempDir()
			db, err := backend.Open(b.Context(), backend.Options{Folder: folder, Redis: url, Prefix: "worldmesh:", AllowUnsafeRedis: true, Log: slog.New(slog.DiscardHandler)})
			must(b, err)
			storeCopies(b, db, record, manyCharacters)
			must(b, db.Close())
			for b.Loop() {
				var out bytes.Buffer
				command := exec.CommandContext(b.Context(), binary, "saves", "check", "--json", "--data", folder, "--redis", url)
				command.Stdout, command.Stderr = &out, &out
				private, resident := runWatched(b, command)
				var report saves.Report
				if _, text, _ := strings.Cut(out.String(), "{"); json.Unmarshal([]byte("{"+text), &report) != nil || report.Converted != manyCharacters {
					b.Fatalf("it printed %s", &out)
				}
				b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), "cpu-s")
				b.ReportMetric(private, "private-MiB")
				b.ReportMetric(resident, "resident-MiB")
			}
		})
	}
}

func releasedCharacter(b *testing.B) (record []byte) {
	released, err := backend.OpenReader(b.Context(), backend.Options{Folder: "testdata/released/v1-data"})
	must(b, err)
	must(b, released.EachName(b.Context(), func(names []string) error {
		records, err := released.ReadCharacters(b.Context(), names)
		for _, r := range records {
			if len(r) > len(record) {
				record = r
			}
		}
		return err
	}))
	must(b, released.Close())
	return record
}

// runWatched returns the most memory that a command had in MiB, without and with the files that it had
// mapped. What the system reports afterwards would include that of the process which started it.
func runWatched(b *testing.B, command *exec.Cmd) (private, resident float64) {
	must(b, command.Start())
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				b.Fatalf("%v\n%s", err, command.Stdout)
			}
			return private, resident
		case <-time.After(20 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid)) // it may just have ended
		for line := range strings.Lines(string(status)) {
			var kiB float64
			if _, err := fmt.Sscanf(line, "RssAnon: %g", &kiB); err == nil {
				private = max(private, kiB/1024)
			} else if _, err := fmt.Sscanf(line, "VmHWM: %g", &kiB); err == nil {
				resident = kiB / 1024
			}
		}
	}
}
