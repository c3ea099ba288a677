package redistest

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

func TestRestartKeepsTheAddressAndTheData(t *testing.T) {
	server := Start(t)
	options, err := redis.ParseURL(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(options)
	defer func() { _ = client.Close() }()
	if err := client.Set(t.Context(), "key", "kept", 0).Err(); err != nil {
		t.Fatal(err)
	}
	held := client.Conn()
	defer func() { _ = held.Close() }()
	if err := held.Ping(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	if held.Ping(t.Context()).Err() == nil {
		t.Fatal("a stopped server answers")
	}
	server.Restart()
	if value, err := client.Get(t.Context(), "key").Result(); value != "kept" {
		t.Fatalf("got %q, %v", value, err)
	}
}

func TestAPausedServerAnswersOnlyOnceResumed(t *testing.T) {
	server := Start(t)
	client := server.client("").WithTimeout(20 * time.Millisecond)
	server.Pause()
	// The signal may take a moment, so only the last answer counts.
	for deadline := time.Now().Add(testkit.Patience); client.Ping(t.Context()).Err() == nil; {
		if time.Now().After(deadline) {
			t.Fatal("a paused server answers")
		}
	}
	server.Resume()
	if err := server.client("").Ping(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
}

func TestAGroupWithoutPasswordsFailsOver(t *testing.T) {
	g := StartGroup(t, Passwords{})
	if err := g.Master.client("").Set(t.Context(), "key", "kept", 0).Err(); err != nil {
		t.Fatal(err)
	}
	g.Sync()
	g.Failover()
	if value, err := g.Master.client("").GetDel(t.Context(), "key").Result(); value != "kept" {
		t.Fatalf("got %q, %v", value, err)
	}
}

// recorder notes how Start ends a test.
type recorder struct {
	testing.TB
	outcome string
}

func (r *recorder) Skipf(format string, args ...any)  { r.end("skip: "+format, args) }
func (r *recorder) Fatalf(format string, args ...any) { r.end("fail: "+format, args) }

func (r *recorder) end(format string, args []any) {
	r.outcome = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMissingBinarySkipsExceptInCI(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, c := range []struct{ ci, binary, want string }{
		{"", "", "skip: skipped " + t.Name()},
		{"true", "", "fail: " + t.Name()},
		{"", "no-such-redis", "fail: cannot start no-such-redis"},
	} {
		t.Setenv("CI", c.ci)
		t.Setenv(binaryVariable, c.binary)
		r, done := &recorder{TB: t}, make(chan struct{})
		go func() {
			defer close(done)
			Start(r)
		}()
		<-done
		if !strings.HasPrefix(r.outcome, c.want) {
			t.Errorf("got %q, want %q", r.outcome, c.want)
		}
	}
}

func TestARestartedServerOutlastsWhatWasStartedAfterIt(t *testing.T) {
	server := Start(t)
	client := server.client("")
	t.Cleanup(func() { testkit.Must(t, client.Ping(context.Background()).Err()) })
	server.Restart()
}
