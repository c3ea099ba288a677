package admin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

func TestStatusAndToken(t *testing.T) {
	w := startWorld(t, "sesame")
	status, err := w.client.Status(t.Context())
	if err != nil || status.Game != "test" || status.Tick == 0 {
		t.Errorf("status %+v, %v", status, err)
	}
	minted, err := w.client.Token(t.Context(), warper)
	must(t, err)
	if login, err := (token.Verifier{Secret: loginSecret, Audience: "world"}).Verify(t.Context(), minted); login.Name != warper {
		t.Errorf("the token is for %+v: %v", login, err)
	}
	_, err = w.client.Token(t.Context(), "a\nb")
	wantError(t, err, "control character")
	expect(t, w, []string{"POST /v1/token"}, http.StatusBadRequest, "Authorization", "Bearer sesame")
	expect(t, w, []string{"GET /v1/token", "GET /v1/drain"}, http.StatusNotFound, "Authorization", "Bearer sesame")
}

func TestHandoffsAreFiltered(t *testing.T) {
	w := startWorld(t, "")
	walks, warps := w.awaitHandoffs(t, pacer, 4), w.awaitHandoffs(t, warper, 2)
	for i, h := range walks {
		if h.Player != pacer || h.Kind != "hero" || h.Reason != handoff.Walked || h.From+h.To != 1 || h.Epoch != walks[0].Epoch+uint64(i) {
			t.Errorf("walk %d is %+v", i, h)
		}
	}
	if h := warps[1]; h.Reason != handoff.Teleported || h.From+h.To != 5 || h.LatencyMicros <= 0 {
		t.Errorf("the teleport is %+v", h)
	}
	for want, q := range map[string]adminapi.Query{
		pacer:  {Region: new(grid.RegionID(0))},
		warper: {Entity: region.PlayerID(warper).String()},
		"":     {Entity: pacer, Region: new(grid.RegionID(3))},
	} {
		handoffs, err := w.client.Handoffs(t.Context(), q)
		must(t, err)
		if (len(handoffs) == 0) != (want == "") || slices.ContainsFunc(handoffs, func(h adminapi.Handoff) bool { return h.Player != want }) {
			t.Errorf("want only those of %q, got %+v", want, handoffs)
		}
	}
	_, err := w.client.Handoffs(t.Context(), adminapi.Query{Region: new(grid.RegionID(4))})
	wantError(t, err, "no region 4")
	expect(t, w, []string{
		"GET /v1/handoffs?limit=-1", "GET /v1/handoffs?region=x", "GET /v1/handoffs/follow?entiti=a",
		"GET /v1/handoffs/summary?window=0s", "GET /v1/entity",
	}, http.StatusBadRequest)
}

func TestFollowingJoinsTheBacklogWithoutAGap(t *testing.T) {
	w := startWorld(t, "")
	before := w.awaitHandoffs(t, pacer, 3)
	var epochs []uint64
	enough := errors.New("enough")
	err := w.client.Follow(t.Context(), adminapi.Query{Entity: pacer, Limit: 1000}, func() {}, func(e adminapi.Event) error {
		if epochs = append(epochs, e.Handoff.Epoch); e.Handoff.Epoch > before[2].Epoch+5 {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		t.Fatal(err)
	}
	for i, epoch := range epochs {
		if epoch != uint64(i+1) {
			t.Fatalf("the epochs are %v", epochs)
		}
	}
}

func TestStreamsAreBoundedAndEndWithTheServer(t *testing.T) {
	w := startWorld(t, "")
	const most = 64
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	started, ended := make(chan struct{}), make(chan error, most+1)
	follow := func(ctx context.Context) error {
		go func() {
			ended <- w.client.Follow(ctx, adminapi.Query{Entity: idler}, func() { started <- struct{}{} }, func(adminapi.Event) error { return nil })
		}()
		select {
		case <-started:
			return nil
		case err := <-ended:
			return err
		}
	}
	must(t, follow(ctx))
	for range most - 1 {
		must(t, follow(t.Context()))
	}
	wantError(t, follow(t.Context()), "others are following")
	cancel()
	wantError(t, <-ended, "canceled")
	until(t, "the free place", func() bool { return follow(t.Context()) == nil })
	w.stopServing()
	for range most {
		wantError(t, <-ended, "ended the stream")
	}
}

func TestEntityShowsStateGhostsAndViewers(t *testing.T) {
	w := startWorld(t, "")
	e, err := w.client.Entity(t.Context(), idler)
	must(t, err)
	if e.ID != region.PlayerID(idler) || e.Player != idler || *e.Owner != 1 || e.Transit != nil || e.Body.Pos != [3]float64{500, -6000, 0} ||
		!slices.Equal(e.Ghosts, []grid.RegionID{0}) {
		t.Errorf("the idler is %+v", e)
	}
	var viewers []string
	for _, viewer := range e.Viewers {
		viewers = append(viewers, viewer.Name)
	}
	if want := []string{hexName, pacer, idler}; !slices.Equal(viewers, want) {
		t.Errorf("the viewers are %q, want %q", viewers, want)
	}
	// The timer was started on tick 1.
	if e.State["Motto"] != motto || e.State["Gold"] != json.Number("9223372036854775809") || e.State["Nap"] != json.Number(fmt.Sprint(1_000_001-e.Tick)) {
		t.Errorf("the state on tick %d is %v", e.Tick, e.State)
	}
	pet, err := w.client.Entity(t.Context(), fmt.Sprint(e.State["Pet"]))
	if err != nil || pet.Kind != "pet" || pet.BelongsTo.Name != idler {
		t.Errorf("the pet is %+v, %v", pet, err)
	}
	if e, err := w.client.Entity(t.Context(), hexName); e.Player != hexName {
		t.Errorf("a name that looks like an id gave %+v, %v", e, err)
	}
	w.players[idler].Session.Leave()
	until(t, "the logout", func() bool { _, err = w.client.Entity(t.Context(), idler); return err != nil })
	wantError(t, err, "is not in the world")
}

func TestAMovingEntityIsSeenWholeAtOneTick(t *testing.T) {
	w := startWorld(t, "")
	w.awaitHandoffs(t, pacer, 1)
	for range 12 {
		e, err := w.client.Entity(t.Context(), pacer)
		must(t, err)
		last := e.Handoffs[len(e.Handoffs)-1]
		if last.To != *e.Owner || last.Epoch != e.Epoch || !slices.Equal(e.Ghosts, []grid.RegionID{1 - *e.Owner}) {
			t.Fatalf("owner %d, epoch %d and ghosts %v after %+v", *e.Owner, e.Epoch, e.Ghosts, last)
		}
	}
}

func TestEntityInTransit(t *testing.T) {
	w := startWorld(t, "")
	var e adminapi.Entity
	until(t, "a teleport", func() bool {
		var err error
		e, err = w.client.Entity(t.Context(), warper)
		must(t, err)
		return e.Transit != nil
	})
	if e.Owner != nil || len(e.Ghosts) > 0 || e.Transit.Arrives <= e.Tick {
		t.Errorf("in transit it is %+v", e)
	}
	until(t, "the arrival", func() bool { return w.engine.Tick() >= e.Transit.Arrives })
	handoffs, err := w.client.Handoffs(t.Context(), adminapi.Query{Entity: warper, Limit: 10000})
	must(t, err)
	if h := handoffs[e.Epoch-1]; (adminapi.Transit{From: h.From, To: h.To, Arrives: h.Tick}) != *e.Transit {
		t.Errorf("it was expected as %+v and came as %+v", e.Transit, h)
	}
}

func TestBetweenGenerationsTheProcessStillAnswers(t *testing.T) {
	w := startWorld(t, "sesame")
	w.generation.Store(nil)
	token := []string{"Authorization", "Bearer sesame"}
	expect(t, w, []string{"GET /healthz", "GET /metrics", "GET /debug/pprof/", "GET /v1/status", "GET /", "GET /play/"}, http.StatusOK, token...)
	expect(t, w, []string{"GET /readyz", "GET /v1/regions", "GET /v1/handoffs/follow", "POST /v1/regions/pin"}, http.StatusServiceUnavailable, token...)
	expect(t, w, guarded, http.StatusUnauthorized)
	_, err := w.client.Audit(t.Context())
	wantError(t, err, "joining the world or recovering it")
}

func TestADrainOutlastsItsRequest(t *testing.T) {
	w := startWorld(t, "")
	ctx, hangUp := context.WithCancel(t.Context())
	hungUp, outcome := make(chan struct{}), make(chan error, 1)
	w.drain.Store(new(func(ctx context.Context) error {
		hangUp()
		<-hungUp
		time.Sleep(50 * time.Millisecond) // for the server to notice
		outcome <- ctx.Err()
		return ctx.Err()
	}))
	_, err := w.client.Drain(ctx)
	wantError(t, err, "canceled")
	close(hungUp)
	must(t, <-outcome)
}

func TestASceneListsFewEntitiesAndCountsMany(t *testing.T) {
	w := startWorldAt(t, "", 20*time.Millisecond)
	w.graze(t)
	scene := func(view string) adminapi.Scene {
		_, body := w.request(t, "GET", "/v1/scene?view="+view)
		return decode[adminapi.Scene](t, body)
	}
	all, total := scene(""), 0
	for _, n := range all.Density.Counts {
		total += n
	}
	if all.Dots != nil || total != all.Count || total < 10_004 || total > 10_005 || len(all.Density.Counts) > 97*97 {
		t.Errorf("the world has %d entities, and %d in its %d bins", all.Count, total, len(all.Density.Counts))
	}
	if corner := scene("5990,5990,6470,6470"); corner.Density != nil || corner.Count != 100 || len(corner.Dots.IDs) != 100 {
		t.Errorf("a corner of the herd is %+v", corner)
	}
	d := scene("550,-6050,650,-5950").Dots
	if len(d.IDs) != 1 || d.X[0] != 600 || d.Names[0] != hexName || d.Owners[0] != 1 || len(d.Ghosts) != 1 || !slices.Equal(d.Ghosts[0], []int{0}) {
		t.Errorf("one who stands by a border is %+v", d)
	}
	if outside := scene("-Inf,1e300,-1e300,1e308"); outside.Count != 0 {
		t.Errorf("outside the world there is %+v", outside)
	}
	expect(t, w, []string{"GET /v1/scene?view=1,2,3", "GET /v1/scene?view=3,0,1,0", "GET /v1/scene?view=0,0,NaN,1", "GET /v1/scene?view=a,b,c,d"}, http.StatusBadRequest)
}

func TestAStoppedWorldAnswersAtOnce(t *testing.T) {
	w := startWorld(t, "")
	w.stopWorld()
	_, err := w.client.Audit(t.Context())
	wantError(t, err, "shutting down")
	if _, body := w.request(t, "GET", "/metrics"); !strings.Contains(body, fmt.Sprintf("\nworldmesh_tick %d\n", w.engine.Tick())) {
		t.Errorf("the metrics lack the last tick, %d", w.engine.Tick())
	}
}
