package shard_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/transport/client"
)

var newRelease = flag.String("release", "", "write what this build stores to a new folder of that `name` in "+releases)

const century = 100 * 365 * 24 * time.Hour

func TestWriteRelease(t *testing.T) {
	if *newRelease == "" {
		t.Skip("it needs -release NAME")
	}
	r := release{t, filepath.Join(releases, *newRelease)}
	if err := os.Mkdir(r.dir, 0o750); err != nil {
		t.Fatalf("%v: what was released is never rewritten, so choose another name", err)
	}

	cfg := settings(t)
	cfg.Login.SessionTTL = century
	s := startMuseum(t, cfg, launch.Extras{Record: filepath.Join(r.dir, "run.rec"), Game: &struct{}{}})
	secret, err := token.LoadSecret("", cfg.Store.Data)
	must(t, err)
	r.write("data.tokens", visit(s, s, secret))
	s.Stop()
	must(t, os.Mkdir(filepath.Join(r.dir, "data"), 0o750))
	for _, name := range []string{"store.db", "world.checkpoint", "login.secret"} {
		data, err := os.ReadFile(filepath.Join(cfg.Store.Data, name))
		must(t, err)
		r.write("data/"+name, string(data))
	}
	must(t, os.CopyFS(filepath.Join(r.dir, "data", "checkpoints"), os.DirFS(filepath.Join(cfg.Store.Data, "checkpoints"))))
	r.write("character.json", exchange(t, cfg, leaver, ""))

	f := newFleet(t)
	var nodes []*server
	for _, name := range []string{"a", "b"} {
		cfg = f.settings(name)
		cfg.Login.SessionTTL = century
		nodes = append(nodes, startMuseum(t, cfg, launch.Extras{}))
	}
	r.write("redis.tokens", visit(nodes[0], nodes[1], sharedSecret(t, cfg)))
	nodes[0].awaitCheckpoint()
	r.write("redis.txt", dump(t, f.client()))

	r.write("data.contents", describeCheckpoint(t, r.restoreFolder()))
	r.write("redis.contents", describeCheckpoint(t, r.restoreRedis()))
	r.write("run.contents", describeRecording(t, r.read("run.rec")))
}

func (r release) write(name, content string) {
	must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

// visit returns the login token of a player who has left, and the resume token of one who stays.
func visit(first, second *server, secret []byte) string {
	login, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": leaver, "aud": "world", "exp": time.Now().Add(century).Unix()}).SignedString(secret)
	must(first.t, err)
	left, stays := first.login(client.Options{Token: login}), second.guest(stayer)
	for count, p := range map[int64]*player{leaverCount: left, stayerCount: stays} {
		must(p.t, p.Send("count", tally{int32(count)}))
		p.until("the count is shown", func(r *client.Replica) bool { return r.Self().Int("Count") == count })
	}
	left.logout()
	return login + "\n" + stays.ResumeToken() + "\n"
}

func dump(t *testing.T, operator *redis.Client) string {
	ctx := t.Context()
	keys, err := operator.Keys(ctx, "*").Result()
	must(t, err)
	var text strings.Builder
	for _, key := range slices.Sorted(slices.Values(keys)) {
		fields := operator.HGetAll(ctx, key).Val()
		if operator.Type(ctx, key).Val() == "string" {
			fields = map[string]string{"": operator.Get(ctx, key).Val()}
		}
		ttl := max(operator.PTTL(ctx, key).Val().Milliseconds(), 0)
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			fmt.Fprintf(&text, dumpLine, key, field, ttl, fields[field])
		}
	}
	return text.String()
}
