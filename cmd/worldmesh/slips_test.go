package main

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestNoErrorShowsASecretHoweverItWasTyped(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	for _, line := range []string{
		"serve redis://:S@host", "redis://me:S@host", "serve :S@host:6379", "serve -redis=redis://:S@host", "serve --bots redis://:S@host",
		"serve --config redis://:S@host", "serve --redis redis://host?password=S", "serve WORLDMESH_LOGIN_SECRET=S", "config print redis://:S@host",
		"nodes -admin-token=S", "handoffs -fadmin-token=S", "nodes --admin-token= S", "nodes —admin-token=S", "replay redis://:S@host",
	} {
		for _, secret := range []string{"hunter2hunter2", `hunter2"\hunter2`} {
			stdout, stderr, err := sh.run(strings.Fields(strings.NewReplacer(":S@", ":"+secret+"@", "=S", "="+secret, " S", " "+secret).Replace(line))...)
			if err == nil || strings.Count(stderr, "\n") != 1 || strings.Contains(stdout+stderr, "hunter2") {
				t.Errorf("%s: %v: %s%s", line, err, stdout, stderr)
			}
		}
	}
	sh.fails(`"redis://REDACTED@host" is none`, "serve", "redis://:x@host")
}

func TestAnEmptyFlagDoesNotStartAnotherWorld(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	must(t, os.WriteFile(filepath.Join(sh.dir, "world.toml"), []byte("store.redis = 'unix:///no.sock'"), 0o600))
	sh.fails("--config is empty", "config", "print", "--config", "")
	sh.fails("--config is empty", "serve", "--config", "")
	sh.fails("--record is empty", "serve", "--record", "")
	sh.fails("would replace the value from world.toml:1", "serve", "--config", "world.toml", "--redis", "")
}

func TestAMisspeltVariableSendsNoCommandToTheDefaultAddress(t *testing.T) {
	t.Parallel()
	newShell(t, "WORLDMESH_ADMIN=127.0.0.1:1").fails("did you mean WORLDMESH_ADMIN_LISTEN?", "drain")
}

func TestConfigCheckRefusesTheRedisURLsThatServeDoes(t *testing.T) {
	t.Parallel()
	for _, query := range []string{"password=x", "db=first", "dial_timeout=soon"} {
		sh := newShell(t, "WORLDMESH_STORE_REDIS=unix:///no.sock?"+query)
		sh.fails("the password before the @", "config", "check", os.DevNull)
		sh.fails("the password before the @", "serve")
	}
	newShell(t, "WORLDMESH_STORE_REDIS=unix://:x@/no.sock?db=1&dial_timeout=1s").succeeds("config", "check", os.DevNull)
}

func TestAHugeCountIsRefusedInOneLine(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	for _, flag := range []string{"bench scale --project", "bench scale --players", "bench scale --ticks", "bench net --players", "serve --bots", "serve --workload"} {
		sh.fails("up to", append(strings.Fields(flag), "1000000000")...)
	}
}

func TestProfileAndPlotOverwriteOnlyTheirOwnKind(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	var backup bytes.Buffer
	packer := gzip.NewWriter(&backup)
	_, _ = packer.Write([]byte("the characters"))
	must(t, packer.Close())
	scale := strings.Fields("bench scale --players 10 --cores 1 --ticks 1")
	for name, content := range map[string]string{"store.db": "the characters", "backup.gz": backup.String()} {
		path := filepath.Join(sh.dir, name)
		must(t, os.WriteFile(path, []byte(content), 0o600))
		sh.fails("is not a profile", "bots", "--profile", name)
		sh.fails("is not a profile", append(scale, "--profile", name)...)
		sh.fails("is not a plot", append(scale, "--plot", name)...)
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Errorf("%s was overwritten", name)
		}
	}
	for range 2 {
		sh.succeeds(append(scale, "--profile", "cpu.prof", "--plot", "scale.svg")...)
	}
}

func TestADeletedRecordingIsReported(t *testing.T) {
	if t.Parallel(); runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	sh := newShell(t)
	s := sh.serve("--record", "run.rec")
	must(t, os.Remove(filepath.Join(sh.dir, "run.rec")))
	s.awaitLog("the file has been deleted")
	eventually(t, "the metrics say so", func() bool { return s.metric("worldmesh_recording_failures_total") == 1 })

	sh = newShell(t)
	s = sh.serve("--record", "run.rec")
	must(t, os.Rename(filepath.Join(sh.dir, "run.rec"), filepath.Join(sh.dir, "moved.rec")))
	if s.interrupt(); strings.Contains(sh.succeeds("replay", "moved.rec"), "cut short") {
		t.Error("a recording that was only moved was cut short")
	}
}
