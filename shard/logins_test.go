package shard_test

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestTheHookJudgesTheClaimsOfAnIdentityService(t *testing.T) {
	t.Parallel()
	public, private, _ := ed25519.GenerateKey(nil)
	keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"1","x":%q}]}`, base64.RawURLEncoding.EncodeToString(public))
	}))
	defer keys.Close()
	plan := func(name, plan string) client.Options {
		unsigned := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"sub": name, "aud": "world", "exp": time.Now().Add(time.Hour).Unix(), "plan": plan})
		unsigned.Header["kid"] = "1"
		signed, err := unsigned.SignedString(private)
		must(t, err)
		return client.Options{Token: signed}
	}
	var asked atomic.Int32
	cfg := settings(t)
	cfg.Login.JWKSURL = keys.URL
	s := (&realm{flat: true, onLogin: func(_ context.Context, who region.Applicant) (region.Verdict, error) {
		switch asked.Add(1); who.Claims["plan"] {
		case "lapsed":
			return region.Verdict{Refuse: "renew your plan, " + who.Name}, nil
		case "failing":
			return region.Verdict{}, errors.New("the database's password is hunter2")
		case "panicking":
			panic("hunter2")
		}
		return region.Verdict{}, nil
	}}).start(t, cfg)

	ann := s.login(plan("ann", "paid"))
	if s.resume(ann); asked.Load() != 1 {
		t.Errorf("the hook ran %d times for a login and a resume", asked.Load())
	}
	if s.refuses(plan("ann", "lapsed"), client.CodeDenied, "renew your plan, ann") {
		t.Error("a client that the game has refused is told to retry")
	}
	for _, broken := range []string{"failing", "panicking"} {
		if _, err := s.dial(plan("bob", broken)); !wantClosed(t, err, client.CodeUnavailable, "try again") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with a hook that is %s: %v", broken, err)
		}
	}
	s.refuses(client.Options{Guest: "cat"}, client.CodeDenied, "admits no guests")
	s.awaitPlayers(1, 1)
}

func TestAHookThatNeverReturnsAdmitsNobody(t *testing.T) {
	t.Parallel()
	cfg, release := settings(t), make(chan struct{})
	defer close(release)
	cfg.Limits.LoginTimeout = time.Second
	s := (&realm{flat: true, onLogin: func(context.Context, region.Applicant) (region.Verdict, error) {
		<-release
		return region.Verdict{}, nil
	}}).start(t, cfg)
	eventually(t, "the log names the hook", func() bool {
		if _, err := s.dial(client.Options{Guest: "ann"}); err == nil {
			t.Fatal("the player got in")
		}
		return strings.Contains(s.Log.String(), "it has not returned")
	})
}

// queuer is a client that waits for a place.
type queuer struct {
	t     *testing.T
	place atomic.Int64
	// done is closed once player or err is set.
	done   chan struct{}
	player *player
	err    error
	leave  context.CancelFunc
}

func (s *server) queue(name string, place int64) *queuer {
	s.t.Helper()
	q := &queuer{t: s.t, done: make(chan struct{})}
	ctx, leave := context.WithCancel(s.t.Context())
	q.leave = leave
	go func() {
		defer close(q.done)
		q.player, q.err = s.dialWith(
			func(_ context.Context, options client.Options) (*client.Client, error) {
				return client.Dial(ctx, options)
			},
			client.Options{Guest: name, Queued: func(place, _ int) { q.place.Store(int64(place)) }})
	}()
	s.t.Cleanup(func() { leave(); <-q.done })
	q.reaches(place)
	return q
}

func (q *queuer) reaches(place int64) {
	q.t.Helper()
	eventually(q.t, fmt.Sprint("the client is told that it has place ", place), func() bool { return q.place.Load() == place })
}

func (q *queuer) outcome() (*player, error) {
	q.t.Helper()
	select {
	case <-q.done:
	case <-bounded(q.t).Done():
		q.t.Fatal("the client is still waiting")
	}
	return q.player, q.err
}

func TestPlayersOfAFullServerGetInInTheOrderInWhichTheyCame(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Server.MaxPlayers, cfg.Server.MaxQueue = 1, 3
	s := (&realm{flat: true, onLogin: func(_ context.Context, who region.Applicant) (region.Verdict, error) {
		return region.Verdict{SkipQueue: who.Name == "staff"}, nil
	}}).start(t, cfg)
	waits := func(int, int) {}

	s.guest("staff").logout()
	s.awaitPlayers(0, 0)
	ann := s.guest("ann")
	madeUp, _ := token.NewResume("staff")
	eventually(t, "a made-up resume token is refused a place in the queue", func() bool {
		_, err := s.dial(client.Options{Resume: madeUp, Queued: func(int, int) { t.Error("it has got one") }})
		closed, _ := errors.AsType[*client.CloseError](err)
		return closed != nil && closed.Code == client.CodeSessionEnded
	})
	s.refuses(client.Options{Guest: "old client"}, client.CodeFull, "full")
	bob, cat, dan := s.queue("bob", 1), s.queue("cat", 2), s.queue("dan", 3)
	s.refuses(client.Options{Guest: "eve", Queued: waits}, client.CodeFull, "full")
	if status := s.Status(); status.Queued != 3 || s.Metric("login_queue") != 3 {
		t.Errorf("the server counts %d in the queue", status.Queued)
	}

	danAgain := s.queue("dan", 3)
	_, err := dan.outcome()
	wantClosed(t, err, client.CodeReplaced, "somewhere else")
	cat.leave()
	danAgain.reaches(2)
	_, err = s.admin.Act(bounded(t), adminapi.PathBan, adminapi.PlayerRequest{Name: "eve", Force: true})
	must(t, err)
	s.refuses(client.Options{Guest: "eve", Queued: waits}, client.CodeBanned, "banned")

	ann = s.resume(ann) // whose avatar has a place already
	s.guest("staff").logout()
	ann.logout()
	second, err := bob.outcome()
	must(t, err)
	danAgain.reaches(1)
	s.awaitPlayers(1, 1)
	second.logout()
	_, err = danAgain.outcome()
	must(t, err)
}

func TestTheGameKicksAPlayerWhoDoesNotComeBack(t *testing.T) {
	t.Parallel()
	s := (&realm{flat: true}).start(t, settings(t))
	ann := s.login(client.Options{Guest: "ann", ReconnectFor: patience})
	ann.fights()
	ann.does("earn")
	ann.does("cheat")
	if ann.endsWith(client.CodeKicked, "caught cheating") {
		t.Error("the client is told to retry")
	}
	s.refuses(client.Options{Resume: ann.ResumeToken()}, client.CodeSessionEnded, "")
	s.guest("ann").has("Gold", 10)
}

func TestLoggingOutDoesNotEscapeAFight(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Login.Grace = 0
	s := (&realm{flat: true}).start(t, cfg)
	ann, bob := s.guest("ann"), s.guest("bob")
	stays := func(how string) {
		t.Helper()
		s.awaitPlayers(2, 1)
		s.passTicks(30)
		if found, err := s.admin.Entity(bounded(t), "ann"); err != nil || found.State["Fighting"] != true {
			t.Fatalf("after %s the avatar is %v, %v", how, found.State, err)
		}
	}
	ann.fights()
	ann.logout()
	stays("a logout")

	ann = s.guest("ann")
	ann.does("earn")
	ann.has("Gold", 10)
	ann.has("Logins", 1)
	ann.Close()
	stays("a lost connection")

	must(t, bob.Send("deed", deed{Verb: region.NewText("truce"), Target: ann.id}))
	s.awaitPlayers(1, 1)
	ann = s.guest("ann")
	ann.has("Gold", 10)
	ann.has("Logins", 2)
	ann.logout()
	s.wantAvatars(1)
}
