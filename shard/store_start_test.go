package shard_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// readFolder returns the files of the embedded store that are there.
func readFolder(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, name := range []string{"store.db", "world.checkpoint"} {
		if data, err := os.ReadFile(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
			files[name] = string(data)
		}
	}
	return files
}

func copyMissing(t *testing.T, to, from string) {
	entries, err := os.ReadDir(from)
	must(t, err)
	for _, entry := range entries {
		must(t, os.WriteFile(filepath.Join(to, entry.Name()), readFile(t, filepath.Join(from, entry.Name())), 0o600))
	}
}

// playOnce runs a server for one visit of Ann's.
func playOnce(t *testing.T, cfg config.Config, count int) {
	t.Helper()
	s := start(t, cfg)
	s.visit(count, count)
	s.Stop()
}

func TestWorldOfAnotherNameIsRefusedUntilItIsRenamed(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		cfg.World.Name = "avalon"
		playOnce(t, cfg, 1)
		other := cfg
		other.World.Name = "lyonesse"
		for _, other.Store.Fresh = range []bool{true, false} {
			wantNoStart(t, other, `"avalon"`, `"lyonesse"`, "--rename")
		}
		other.Store.Rename = true
		playOnce(t, other, 2)
		wantNoStart(t, cfg, `holds the world "lyonesse"`)
		other.Store.Rename = false
		start(t, other).guest("ann").wantCharacter(home, 2)
	})
}

func TestHalfADataFolderIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Store.CheckpointEvery = cfg.World.Tick
	playOnce(t, cfg, 1)
	older, chunks := readFolder(t, cfg.Store.Data), t.TempDir()
	must(t, os.CopyFS(chunks, os.DirFS(filepath.Join(cfg.Store.Data, "checkpoints"))))
	playOnce(t, cfg, 2)
	copyMissing(t, chunks, filepath.Join(cfg.Store.Data, "checkpoints"))
	newer, secret := readFolder(t, cfg.Store.Data), readFile(t, filepath.Join(cfg.Store.Data, "login.secret"))
	const db, world = "store.db", "world.checkpoint"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
		count int64
	}{
		"no characters":       {map[string]string{world: newer[world]}, "but no store.db", 0},
		"no checkpoint":       {map[string]string{db: newer[db]}, "world.checkpoint is gone", 2},
		"older characters":    {map[string]string{db: older[db], world: newer[world]}, "different moments", 1},
		"an older checkpoint": {map[string]string{db: newer[db], world: older[world]}, "different moments", 2},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := settings(t)
			cfg.Login.Secret, cfg.Login.Guests = strings.TrimSpace(string(secret)), "always"
			for name, content := range c.files {
				must(t, os.WriteFile(filepath.Join(cfg.Store.Data, name), []byte(content), 0o600))
			}
			must(t, os.CopyFS(filepath.Join(cfg.Store.Data, "checkpoints"), os.DirFS(chunks)))
			wantNoStart(t, cfg, c.want, "from one backup")
			if !maps.Equal(readFolder(t, cfg.Store.Data), c.files) {
				t.Error("the files were changed")
			}
			start(t, acceptingLoss(cfg)).Stop()
			if s := start(t, cfg); name != "an older checkpoint" { // which may have Ann on her way out
				s.guest("ann").wantCharacter(home, c.count)
			}
		})
	}
}

func TestHalfAReleasedStoreIsRefused(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r release) {
		refused := func(cfg config.Config, parts ...string) {
			t.Helper()
			_, err := tryStart(t, cfg, museum)
			wantError(t, err, parts...)
		}
		for _, name := range []string{"store.db", "world.checkpoint"} {
			cfg := r.restoreFolder()
			must(t, os.Remove(filepath.Join(cfg.Store.Data, name)))
			refused(cfg, name, "from one backup")
		}
		cfg := r.restoreRedis()
		renamed := cfg
		renamed.World.Name = "lyonesse"
		refused(renamed, "--rename")
		must(t, connect(t, cfg.Store.Redis).Del(t.Context(), "worldmesh:world:checkpoint", "worldmesh:world:lease").Err())
		refused(cfg, "worldmesh:world:checkpoint is gone")
	})
}

func TestRedisWithoutItsCheckpointIsRefusedUntilFresh(t *testing.T) {
	cfg, _, operator := onRedis(t)
	playOnce(t, cfg, 1)
	must(t, operator.Del(t.Context(), "worldmesh:world:checkpoint").Err())
	wantNoStart(t, cfg, "worldmesh:world:checkpoint is gone", "--fresh")
	cfg.Store.Fresh = true
	start(t, cfg).guest("ann").wantCharacter(home, 1)
}

func TestChangeOfStoreLeavesNoWorldBehind(t *testing.T) {
	t.Parallel()
	onDisk := settings(t)
	inRedis := onDisk
	inRedis.Store.Redis = strings.Replace(redistest.Start(t, "--requirepass", "hunter2").URL, "//", "//:hunter2@", 1)
	serve := func(cfg config.Config, want, place string) {
		t.Helper()
		s := start(t, cfg)
		s.Stop()
		if lines := s.Log.With(want); len(lines) != 1 || !strings.Contains(lines[0], place) || len(s.Log.With("hunter2")) > 0 {
			t.Errorf("the log is %q, want %q and %q", s.Log.With(""), want, place)
		}
	}
	start(t, onDisk).Stop()
	wantNoStart(t, inRedis, "holds a world", "leave out --redis")
	serve(onDisk, "the world is loaded", "the data folder")

	serve(acceptingLoss(inRedis), "a new world starts", "Redis at 127.0.0.1")
	serve(inRedis, "the world is loaded", "Redis at 127.0.0.1")
	wantNoStart(t, onDisk, "has served a world that is in Redis at 127.0.0.1", "give --redis again")
	serve(acceptingLoss(onDisk), "the world is loaded", "the data folder")
	serve(onDisk, "the world is loaded", "the data folder")

	inRedis.Store.Data, inRedis.Store.Prefix = t.TempDir(), "second"
	serve(inRedis, "a new world starts", "second:*")
	inRedis.Store.Prefix = "secnod"
	wantNoStart(t, inRedis, "second:*", "check store.prefix")
}

func TestOpenDataFolderIsMadePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	t.Parallel()
	cfg := settings(t)
	start(t, cfg).Stop()
	mode := func(name string) fs.FileMode {
		info, err := os.Stat(filepath.Join(cfg.Store.Data, name))
		must(t, err)
		return info.Mode().Perm()
	}
	names := []string{".", "login.secret", "certificate.pem", "store.db", "world.checkpoint"}
	for _, name := range names {
		must(t, os.Chmod(filepath.Join(cfg.Store.Data, name), mode(name)|0o066))
	}
	start(t, cfg).Stop()
	for _, name := range names {
		if mode(name)&0o077 != 0 {
			t.Errorf("%s has the mode %v", name, mode(name))
		}
	}

	// A folder that others use too is not the server's to close.
	must(t, errors.Join(os.Mkdir(filepath.Join(cfg.Store.Data, "photos"), 0o700), os.Chmod(cfg.Store.Data, 0o755)))
	if start(t, cfg).Stop(); mode(".") != 0o755 {
		t.Errorf("a shared folder now has the mode %v", mode("."))
	}
	must(t, os.Chmod(cfg.Store.Data, 0o777))
	wantNoStart(t, cfg, "any user can write", "a folder of its own")
}
