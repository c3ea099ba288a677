package main

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/transport/client"
)

var (
	oddNames     = []string{`a:b {c}*[d]`, `x" level=FORGED`, "%s%n\\n<b>é\u200b"}
	refusedNames = []string{"a\nlevel=FORGED", "a\r\nFLUSHALL", "\x1b[2Jb", "\u009b2Jb", "a\u202eb"}
)

func TestSecretsStayHiddenAndNamesStayText(t *testing.T) {
	t.Parallel()
	t.Run("recording", func(t *testing.T) { inspectEverything(t, "--record", "run.rec") })
	t.Run("cluster", func(t *testing.T) { inspectEverything(t, "--peer", "127.0.0.1:0") })
}

func inspectEverything(t *testing.T, flags ...string) {
	t.Parallel()
	const password, loginSecret, clusterSecret = "the-password-of-redis", "the-secret-that-signs-login-tokens", "the-secret-that-the-nodes-have-in-common"
	store := redistest.Start(t, "--requirepass", password)
	redisURL := strings.Replace(store.URL, "//", "//:"+password+"@", 1)
	sh := newShell(t, "WORLDMESH_LOG_LEVEL=debug", "WORLDMESH_STORE_REDIS="+redisURL, "WORLDMESH_ADMIN_TOKEN="+adminToken,
		"WORLDMESH_LOGIN_SECRET="+loginSecret, "WORLDMESH_CLUSTER_SECRET="+clusterSecret, "WORLDMESH_STORE_CHECKPOINT_EVERY=100ms")
	s := sh.serve(flags...)
	secrets := append(s.admitOddNames(), password, loginSecret, clusterSecret, adminToken)

	shown := map[string]string{"the admin API": s.askEverything(), "Redis's keys": plainKeys(t, redisURL)}
	for _, args := range [][]string{{"config", "print"}, {"config", "print", "--json"}} {
		shown["config print"] += sh.succeeds(args...)
	}
	for _, args := range [][]string{{"nodes"}, {"handoffs"}, {"entity", oddNames[0]}, {"entity", oddNames[1]}, {"entity", oddNames[2]}} {
		shown["the commands"] += sh.succeeds(append(args, "--admin", s.Admin)...)
	}
	_, complaint, _ := sh.run("entity", strings.Join(refusedNames, ""), "--admin", s.Admin)
	shown["an error"] = complaint

	store.Stop() // so that errors about Redis are logged too
	s.awaitLog("saving checkpoints fails")
	store.Restart()
	s.awaitLog("saving checkpoints works again")
	s.interrupt()
	shown["the log"] = s.log.String()

	for _, place := range []string{"the log", "the commands", "an error"} {
		if strings.ContainsFunc(shown[place], func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("there is a control character in %s: %q", place, shown[place])
		}
	}
	if strings.Count(complaint, "\n") != 1 || strings.Contains(shown["the log"], "\nlevel=FORGED") ||
		!strings.Contains(shown["the log"], `player="x\" level=FORGED"`) || !strings.Contains(shown["the commands"], oddNames[0]) {
		t.Errorf("a name is missing, or has broken out of its line:\n%s%s", complaint, shown["the commands"])
	}
	if flags[0] == "--record" {
		data, err := os.ReadFile(filepath.Join(sh.dir, flags[1]))
		must(t, err)
		shown["the recording"] = string(bytes.Join(unpackRecording(t, data), nil))
	}
	for place, text := range shown {
		for _, secret := range secrets {
			if text == "" || strings.Contains(text, secret) {
				t.Errorf("%s: it is empty, or shows %q", place, secret)
			}
		}
	}
}

// admitOddNames logs in by every door, rightly and wrongly, and returns the tokens that it has used.
func (s *server) admitOddNames() (tokens []string) {
	admin := adminapi.NewClient(s.Admin, adminToken)
	defer admin.Close()
	var refused []client.Options
	for _, name := range oddNames {
		login, err := admin.Token(bounded(s.t), name)
		must(s.t, err)
		first := s.enter(client.Options{Token: login}).ResumeToken()
		tokens = append(tokens, login, first, s.enter(client.Options{Resume: first}).ResumeToken())
		refused = append(refused, client.Options{Token: login + "x"}, client.Options{Resume: first}, client.Options{Guest: login})
	}
	for _, name := range refusedNames {
		refused = append(refused, client.Options{Guest: name})
	}
	for _, options := range refused {
		if _, err := s.dial(options); err == nil {
			s.t.Errorf("%+v was admitted", options)
		}
	}
	return tokens
}

// askEverything returns all that the admin address will say.
func (s *server) askEverything() string {
	var all strings.Builder
	for _, path := range []string{
		adminapi.PathStatus, adminapi.PathOverview, adminapi.PathNodes, adminapi.PathRegions, adminapi.PathLayout, adminapi.PathHandoffs,
		adminapi.PathSummary, adminapi.PathAudit, adminapi.PathEntity + "?" + url.Values{"id": {oddNames[0]}}.Encode(),
		"/", "/metrics", "/readyz", "/debug/pprof/goroutine?debug=2",
	} {
		request, err := http.NewRequestWithContext(bounded(s.t), http.MethodGet, "http://"+s.Admin+path, nil)
		must(s.t, err)
		request.Close = true
		request.Header.Set("Authorization", "Bearer "+adminToken)
		response, err := http.DefaultClient.Do(request)
		must(s.t, err)
		_, err = io.Copy(&all, response.Body)
		must(s.t, err)
		if must(s.t, response.Body.Close()); response.StatusCode != http.StatusOK {
			s.t.Errorf("%s: %s", path, response.Status)
		}
	}
	return all.String()
}

// plainKeys returns Redis's keys, which must have no separator, pattern or control character from a name.
func plainKeys(t *testing.T, redisURL string) string {
	options, err := redis.ParseURL(redisURL)
	must(t, err)
	operator := redis.NewClient(options)
	defer func() { must(t, operator.Close()) }()
	keys, err := operator.Keys(t.Context(), "*").Result()
	must(t, err)
	plain, players := regexp.MustCompile(`^worldmesh:(world:checkpoint-copy|world:chunk:[\w-]+|journal:\{[\w-]+\}|\w+)(:[\w%+]+)?$`), 0
	for _, key := range keys {
		if !plain.MatchString(key) {
			t.Errorf("Redis has the key %q", key)
		} else if strings.HasPrefix(key, "worldmesh:player:") {
			players++
		}
	}
	if players != len(oddNames) {
		t.Errorf("Redis has %d players in %q", players, keys)
	}
	return strings.Join(keys, "\n")
}
