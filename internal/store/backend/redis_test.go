package backend

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

// logBuffer can be written by go-redis's goroutines while a test reads it.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// tryRedis opens and closes a store, and returns what was logged.
func tryRedis(t *testing.T, url string) (string, error) {
	var log logBuffer
	s, err := openRedis(t.Context(), url, "test:", slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	if err == nil {
		must(t, s.Close())
	}
	return log.String(), err
}

func TestResentClaimGivesTheSameAnswer(t *testing.T) {
	b := redisBackend(t, redistest.Start(t).URL)
	first, _ := b.login("ann", "a")
	b.wantSave(first, 1, "hero", nil)
	for holder, claim := range map[string]store.Claim{
		"login":  {Name: "ann", ResumeHash: "b", TTL: testTTL},
		"resume": {Name: "ann", ResumeHash: "b", Presented: "a", TTL: testTTL},
	} {
		b.login("ann", "a")
		send := func() store.Lease {
			lease, data, err := b.Store.(*redisStore).claimAs(t.Context(), claim, holder)
			if err != nil || string(data) != "hero" {
				t.Fatalf("%s: got %q, %v", holder, data, err)
			}
			return lease
		}
		lease := send()
		b.wantSave(lease, 5, "hero", nil)
		second := send()
		b.wantSave(lease, 4, "late", store.ErrStale)
		later, _ := b.login("ann", "c")
		if third := send(); second != lease || third != lease {
			t.Fatalf("%s: got %v, then %v and %v", holder, lease, second, third)
		}
		b.wantSave(later, 1, "hero", nil)
		b.wantResume("ann", "c", "d", nil)
	}
}

func TestLoginToAnEmptiedRedisFencesEarlierLeases(t *testing.T) {
	b := redisBackend(t, redistest.Start(t).URL)
	b.login("ann", "a")
	before, _ := b.login("ann", "b")
	b.wipe()
	after, _ := b.login("ann", "c")
	b.wantSave(before, 1, "replaced", store.ErrStale)
	b.wantSave(after, 1, "playing", nil)
}

func TestRedisOutageIsReportedAndSurvived(t *testing.T) {
	server := redistest.Start(t)
	b := redisBackend(t, server.URL)
	lease, _ := b.login("ann", "a")
	b.wantSave(lease, 2, "before", nil)
	server.Stop()
	write := []store.Write{{Lease: lease, Seq: 2, Data: []byte("before")}}
	if _, err := b.Save(t.Context(), write); err == nil || errors.Is(err, store.ErrStale) {
		t.Fatalf("a save without Redis returned %v", err)
	}
	if log, err := tryRedis(t, server.URL); err == nil || !strings.Contains(log, "go-redis") {
		t.Fatalf("an open without Redis returned %v and logged %q", err, log)
	}
	server.Restart()
	waitUntil(t, "Redis answers", func() bool {
		_, err := b.Save(t.Context(), []store.Write{{Lease: store.Lease{Name: "nobody"}}})
		return err == nil && b.Ping(t.Context()) == nil
	})
	b.wantSave(lease, 1, "late", store.ErrStale)
	b.wantSave(lease, 3, "after", nil)
	b.wantResume("ann", "a", "b", nil)
	b.wantCharacter("ann", "after")
}

func TestDeadlineEndsACallToAStalledRedis(t *testing.T) {
	// Without its own timeouts, only the context can end the call before the pause does.
	b := redisBackend(t, redistest.Start(t).URL+"?read_timeout=-1&write_timeout=-1")
	lease, _ := b.login("ann", "a")
	must(t, b.Store.(*redisStore).single.client.ClientPause(t.Context(), 20*time.Second).Err())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := b.Save(ctx, []store.Write{{Lease: lease}}); err == nil {
		t.Fatal("the save outwaited its deadline")
	}
}

func TestRedisKeysArePrefixedAndPlain(t *testing.T) {
	b := redisBackend(t, redistest.Start(t).URL)
	b.login("a:*{b}\r\n é", "a")
	keys, err := b.Store.(*redisStore).single.client.Keys(t.Context(), "*").Result()
	if err != nil || len(keys) != 3 {
		t.Fatalf("got %q, %v", keys, err)
	}
	plain := regexp.MustCompile(`^test:(player|session|claim):[\w%+]+$`)
	for _, key := range keys {
		if !plain.MatchString(key) {
			t.Errorf("key %q", key)
		}
	}
}

func TestRedisPasswordIsNeverShown(t *testing.T) {
	withPassword := func(s *redistest.Server, password string) string {
		return strings.Replace(s.URL, "//", "//:"+password+"@", 1)
	}
	guarded := redistest.Start(t, "--requirepass", "right")
	_, err := tryRedis(t, withPassword(guarded, "right"))
	must(t, err)
	echoing := redistest.Start(t, "--rename-command", "AUTH", "", "--rename-command", "HELLO", "")
	for _, url := range []string{withPassword(guarded, "hunter2"), withPassword(echoing, "hunter2")} {
		if log, err := tryRedis(t, url); err == nil || strings.Contains(err.Error()+log, "hunter2") {
			t.Errorf("got %v and the log %q", err, log)
		}
	}
	for _, url := range []string{
		"", "host:6379", "redis::hunter2@host", "http://:hunter2@host", "redis://:hunter2%@host", "redis://:1/hunter2@host",
		"redis://:1234#hunter2@host", "redis://:1234?hunter2@host", "redis://:a@hunter2#b@host", "redis://:hunter2@host:port",
	} {
		if _, err := tryRedis(t, url); err == nil || !strings.Contains(err.Error(), "not a Redis URL") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", url, err)
		}
	}
}

// Tests that serve under the documented ACL show that it has enough.
func TestTheDocumentedACLHasNoCommandThatIsNotUsed(t *testing.T) {
	read := func(patterns ...string) (text string) {
		for _, pattern := range patterns {
			paths, _ := filepath.Glob(pattern)
			for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
				data, err := os.ReadFile(path)
				must(t, err)
				text += strings.ToLower(string(data))
			}
		}
		return text
	}
	code, byLibrary := read("*redis*.go"), []string{"select", "cluster|shards", "cluster|slots"}
	acl := regexp.MustCompile(`acl setuser .*`).FindAllString(read("../../../docs/operations.md", "../../../docs/redis-cluster.md"), -1)
	if len(acl) != 2 {
		t.Fatalf("the docs have the ACLs %q", acl)
	}
	for _, name := range strings.Split(strings.Join(acl, " "), " +")[1:] {
		name, _, _ = strings.Cut(name, " ")
		used := regexp.MustCompile(`(call\('|plain\("|queue\("|, ")` + regexp.QuoteMeta(name) + `['"]|(pipe|client)\.` + strings.ReplaceAll(name, "|", "") + `\(`)
		if !used.MatchString(code) && !slices.Contains(byLibrary, name) {
			t.Errorf("the server does not use %s", name)
		}
	}
}
