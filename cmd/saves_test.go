package cmd

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/persist/saves"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/region"
)

type purse[T any] struct {
	Gold T `mesh:"saved"`
}

func gameOf[T any](dropped ...string) func(*region.Game) error {
	return func(g *region.Game) error {
		players := region.NewKind[T](g, "player", region.KindOptions{})
		players.Avatar(region.AvatarHooks[T]{})
		players.DropFields(dropped...)
		return nil
	}
}

func runSavesCheck(t *testing.T, cfg config.Config, define func(*region.Game) error, flags ...string) (stdout string, err error) {
	app := App[struct{}]{Name: "game", Define: func(g *region.Game, _ struct{}) error { return define(g) }}
	var out strings.Builder
	root := newRoot(app.erase(), "")
	if flags = append(flags, "--data", cfg.Store.Data); cfg.Store.Redis != "" {
		flags = append(flags, "--redis", cfg.Store.Redis)
	}
	root.SetArgs(append([]string{"saves", "check"}, flags...))
	root.SetOut(&out)
	root.SetErr(t.Output())
	err = root.ExecuteContext(t.Context())
	return out.String(), err
}

// servedStore returns the settings of a stopped world with a checkpoint, and a character for each amount of gold.
func servedStore(t *testing.T, redisURL string, gold ...int) config.Config {
	cfg := servertest.Config(t)
	cfg.Store.Redis = redisURL
	s, err := servertest.Start(t, cfg, "game", gameOf[purse[int64]](), launch.Extras{})
	testkit.Must(t, err)
	s.Stop()
	db, err := backend.Open(t.Context(), backend.Options{
		Folder: cfg.Store.Data, Redis: redisURL, Prefix: cfg.Store.Prefix + ":", AllowUnsafeRedis: true, Log: slog.New(slog.DiscardHandler),
	})
	testkit.Must(t, err)
	for i, n := range gold {
		lease, _, err := db.Claim(t.Context(), store.Claim{Name: fmt.Sprint("p", i), TTL: time.Hour})
		testkit.Must(t, err)
		record := fmt.Appendf(nil, `{"format":1,"game":"game","fields":{"Gold":%d}}`, n)
		_, err = db.Save(t.Context(), []store.Write{{Lease: lease, Data: record}})
		testkit.Must(t, err)
	}
	testkit.Must(t, db.Close())
	return cfg
}

// contents returns every file of the data folder, and how many writes Redis has had.
func contents(t *testing.T, cfg config.Config) map[string]string {
	all, folder := map[string]string{}, os.DirFS(cfg.Store.Data)
	testkit.Must(t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(folder, name)
		all[name] = string(data)
		return err
	}))
	if cfg.Store.Redis != "" {
		info, err := redisClient(t, cfg).InfoMap(t.Context(), "persistence").Result()
		testkit.Must(t, err)
		if all["redis"] = info["Persistence"]["rdb_changes_since_last_save"]; all["redis"] == "" {
			t.Fatal("Redis does not count its writes")
		}
	}
	return all
}

func redisClient(t *testing.T, cfg config.Config) *redis.Client {
	options, err := redis.ParseURL(cfg.Store.Redis)
	testkit.Must(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func wantFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestSavesCheckFindsWhoWouldBeLockedOutAndWritesNothing(t *testing.T) {
	for name, url := range map[string]string{"embedded": "", "redis": redistest.Start(t).URL} {
		t.Run(name, func(t *testing.T) {
			cfg := servedStore(t, url, 5, 70_000, 80_000)
			before := contents(t, cfg)
			out, err := runSavesCheck(t, cfg, gameOf[purse[int16]](), "--json")
			wantFailure(t, err, `would refuse 2 of 4 saves, such as the character "p1": field Gold: 70000 does not fit`)
			var r saves.Report
			if testkit.Must(t, json.Unmarshal([]byte(out), &r)); r.Checked != 4 || r.Converted != 1 || r.Refused != 2 || len(r.Refusals) != 1 {
				t.Errorf("it printed %s", out)
			}
			_, err = runSavesCheck(t, cfg, gameOf[struct{}]("Gold"))
			wantFailure(t, err, "3 of 4 saves would lose data")
			out, err = runSavesCheck(t, cfg, gameOf[struct{}]("Gold"), "--allow-drops")
			if testkit.Must(t, err); !strings.Contains(out, `3, such as the character "p0": the field Gold`) {
				t.Errorf("it printed %s", out)
			}
			if !reflect.DeepEqual(contents(t, cfg), before) {
				t.Error("the store has changed")
			}

			_, err = servertest.Start(t, cfg, "game", gameOf[purse[int16]](), launch.Extras{})
			wantFailure(t, err, `cannot load 2 of the characters, such as "p1"`)
			_, err = servertest.Start(t, cfg, "game", gameOf[purse[int64]](), launch.Extras{})
			testkit.Must(t, err)
			if _, err = runSavesCheck(t, cfg, gameOf[purse[int32]]()); url == "" {
				wantFailure(t, err, "a running server holds the data folder")
			} else {
				testkit.Must(t, err)
			}
		})
	}
}

func TestSavesCheckDoesNotPassOnTheWrongStoreOrADamagedRecord(t *testing.T) {
	cfg := servertest.Config(t)
	_, err := runSavesCheck(t, cfg, gameOf[struct{}]())
	wantFailure(t, err, "give the server's --data or --redis")
	cfg.Store.Redis = redistest.Start(t).URL
	_, err = runSavesCheck(t, cfg, gameOf[struct{}]())
	wantFailure(t, err, "holds no saves")

	cfg = servedStore(t, cfg.Store.Redis, 5)
	testkit.Must(t, redisClient(t, cfg).HSet(t.Context(), "worldmesh:player:p0", "record", "rubbish").Err())
	_, err = runSavesCheck(t, cfg, gameOf[purse[int64]]())
	wantFailure(t, err, `"p0": its record is damaged`)
}
