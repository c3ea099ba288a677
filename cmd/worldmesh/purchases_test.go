package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

var (
	purchases     = flag.Int("purchases", 300, "how many purchases and grants TestPurchasesAndGrantsApplyOnceThroughKills makes, on each store")
	purchaseKills = flag.Int("purchase-kills", 3, "how many times it kills the server meanwhile")
)

func TestPurchasesAndGrantsApplyOnceThroughKills(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { buyThroughKills(t) })
	t.Run("redis", func(t *testing.T) {
		// A start waits out the lease of the process that was killed.
		buyThroughKills(t, "WORLDMESH_STORE_REDIS="+redistest.Start(t).URL, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=1s")
	})
}

const customers = 10

func customerName(n int) string { return fmt.Sprint("customer", n%customers) }

// webShop grants items from 1 up, and retries each until it has an answer. Any goroutine may use it.
type webShop struct {
	admin atomic.Pointer[adminapi.Client]
	// replies has the first for each item, and places bounds the requests that are open.
	replies          sync.Map
	places           chan struct{}
	retries, waiting atomic.Int64
	sync.WaitGroup
}

func (w *webShop) grant(ctx context.Context, t *testing.T, item int) {
	w.Go(func() {
		w.places <- struct{}{}
		defer func() { <-w.places }()
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			reply, waiting, err := w.admin.Load().Command(ctx, adminapi.Command{
				Name: "grant", To: customerName(item), Key: fmt.Sprint("order-", item), Request: fmt.Appendf(nil, `{"Item": %d}`, item),
			})
			if err != nil {
				w.retries.Add(1)
				continue
			}
			if waiting {
				w.waiting.Add(1)
			} else if first, _ := w.replies.LoadOrStore(item, string(reply)); first != string(reply) {
				t.Errorf("item %d was answered with %s, and now with %s", item, first, reply)
			}
			return
		}
		t.Errorf("item %d has no answer", item)
	})
}

func (w *webShop) use(s *server) {
	admin := adminapi.NewClient(s.Admin, adminToken)
	s.t.Cleanup(admin.Close)
	w.admin.Store(admin)
}

func buyThroughKills(t *testing.T, env ...string) {
	t.Parallel()
	sh, bank := newShop(t, 200*time.Millisecond, env...)
	sh.patience += time.Duration(*purchases) * 20 * time.Millisecond
	random, shop := testkit.Rand(t), &webShop{places: make(chan struct{}, 200)}
	ctx, cancel := context.WithTimeout(t.Context(), sh.patience+time.Duration(*purchaseKills)*patience)
	defer shop.Wait()
	defer cancel()
	each, granted := *purchases/2/customers, 0
	// open starts the server, and has those who are not away order their share so far.
	open := func(round int, away func(n int) bool) (s *server, clients []*client.Client) {
		s = sh.serve("--regions", []string{"2x2", "1x1", "3x2"}[round%3])
		clients = make([]*client.Client, customers)
		var logins sync.WaitGroup
		for n := range customers {
			if !away(n) {
				logins.Go(func() { clients[n], _ = s.dial(client.Options{Guest: customerName(n)}) })
			}
		}
		logins.Wait()
		shop.use(s)
		for n, c := range clients {
			if c == nil && !away(n) {
				clients[n] = s.enter(client.Options{Guest: customerName(n)})
			}
		}
		for _, c := range clients {
			if c != nil {
				must(t, c.Send("buy", min(each*round / *purchaseKills, each)))
			}
		}
		return s, clients
	}
	for round := 1; round <= *purchaseKills; round++ {
		charged, _ := bank.count()
		s, clients := open(round, func(n int) bool { return round > 1 && n == round%customers })
		for granted < each*customers*round / *purchaseKills {
			granted++
			shop.grant(ctx, t, granted)
		}
		// One logs out with calls open, and is away for the next round.
		leaver := clients[(round+1)%customers]
		eventually(t, "the bank is busy", func() bool { now, _ := bank.count(); return now > charged || now == each*customers })
		shop.Go(func() { _ = leaver.Logout(ctx) }) // the kill may come first
		// Every other kill comes while the bank has yet to answer.
		time.Sleep(time.Duration(random.Int64N(int64(1500*time.Millisecond))) * time.Duration(1-round%2))
		s.kill()
		for _, c := range clients {
			if c != nil {
				c.Close()
			}
		}
	}

	s, _ := open(*purchaseKills, func(int) bool { return false })
	shop.Wait()
	for n := range customers {
		s.awaitBelongings(customerName(n), each, each)
	}
	for item := 1; item <= granted; item++ {
		shop.grant(ctx, t, item)
	}
	shop.Wait()
	for n := range customers {
		var bought, items []int
		for i := 1; i <= each; i++ {
			bought, items = append(bought, i), append(items, i*customers-(customers-n)%customers)
			bank.mu.Lock()
			if charges := bank.charges[fmt.Sprint(purchase{region.PlayerID(customerName(n)), i})]; charges != 1 {
				t.Errorf("purchase %d of %s was charged %d times", i, customerName(n), charges)
			}
			bank.mu.Unlock()
		}
		has := s.awaitBelongings(customerName(n), each, each)
		if !slices.Equal(slices.Sorted(slices.Values(has.Bought)), bought) || !slices.Equal(slices.Sorted(slices.Values(has.Granted)), items) {
			t.Errorf("%s has %+v", customerName(n), has)
		}
	}
	charged, repeats := bank.count()
	if repeats == 0 || shop.retries.Load() == 0 {
		t.Error("no kill has come while a call and a command were open")
	}
	t.Logf("%d purchases and %d grants through %d kills, with %d repeated calls, %d retried commands and %d that waited for a login",
		charged, granted, *purchaseKills, repeats, shop.retries.Load(), shop.waiting.Load())
}

func TestANewWorldKeepsWhatWasPaidForAndGranted(t *testing.T) {
	t.Parallel()
	sh, bank := newShop(t, time.Second)
	s := sh.serve()
	grant := func(key string) string {
		return sh.succeeds("command", "grant", `{"Item": 7}`, "--to", "ann", "--key", key, "--admin", s.Admin, "--json")
	}
	ann := s.enter(client.Options{Guest: "ann"})
	first := grant("online")
	const bought = 20
	must(t, ann.Send("buy", bought))
	eventually(t, "the bank is busy", func() bool { charged, _ := bank.count(); return charged > 0 })
	must(t, ann.Logout(bounded(t)))
	if got := grant("offline"); !strings.Contains(got, `"waiting"`) {
		t.Errorf("the answer for a player who is offline is %q", got)
	}
	s.kill()
	s = sh.serve("--fresh")
	s.interrupt()
	s = sh.serve("--fresh")
	s.enter(client.Options{Guest: "ann"})
	if got := grant("online"); got != first {
		t.Errorf("the answer was %q, and is now %q", first, got)
	}
	has := s.awaitBelongings("ann", bought, 2)
	if charged, _ := bank.count(); charged != bought || len(has.Bought) != bought || len(has.Granted) != 2 {
		t.Errorf("the bank has charged %d, and ann has %+v", charged, has)
	}
}

func TestAnyNodeTakesACommandAndADrainRepeatsNoCall(t *testing.T) {
	t.Parallel()
	sh, bank := newShop(t, time.Second, "WORLDMESH_STORE_REDIS="+redistest.Start(t, "--appendonly", "yes").URL, "WORLDMESH_CLUSTER_PEER=127.0.0.1:0", noTransfers,
		"WORLDMESH_CLUSTER_FAILURE_TIMEOUT=10s")
	nodes := []*server{sh.serve("--regions", "2x2", "--node", "a", "--data", "a"), sh.serve("--regions", "2x2", "--node", "b", "--data", "b")}
	const players, each = 4, 50
	var clients []*client.Client
	for n := range players {
		clients = append(clients, nodes[1].enter(client.Options{Guest: customerName(n)}))
	}
	for _, s := range nodes {
		if got := sh.succeeds("command", "grant", `{"Item": 7}`, "--to", customerName(0), "--key", "k", "--admin", s.Admin); !strings.Contains(got, "Owned  1") {
			t.Errorf("the reply is %q", got)
		}
	}
	for _, c := range clients {
		must(t, c.Send("buy", each))
	}
	eventually(t, "the bank is busy", func() bool { charged, _ := bank.count(); return charged > 0 })
	nodes[0].interrupt()
	for n := range players {
		if has := nodes[1].awaitBelongings(customerName(n), each, 0); len(has.Bought) != each || slices.Contains(has.Bought, 0) {
			t.Errorf("%s has %+v", customerName(n), has)
		}
	}
	if charged, repeats := bank.count(); charged != players*each || repeats > 0 {
		t.Errorf("the bank has charged %d, and has had %d repeats", charged, repeats)
	}
	if got := sh.succeeds("command", "grant", `{"Item":7}`, "--to", customerName(0), "--key", "k", "--admin", nodes[1].Admin, "--json"); !strings.Contains(got, `{"Owned":1}`) {
		t.Errorf("after the drain the reply is %q", got)
	}
}

func TestACommandThatIsWrongGetsItsCauseAndRunsNothing(t *testing.T) {
	t.Parallel()
	sh, _ := newShop(t, time.Millisecond)
	s := sh.serve()
	s.enter(client.Options{Guest: "ann"})
	must(t, s.enter(client.Options{Guest: "bob"}).Logout(bounded(t)))
	const sword = `{"Item": 1}`
	for _, c := range []struct {
		path, token, key, body string
		status                 int
		want                   string
	}{
		{"grant?to=ann", adminToken, "a", sword, http.StatusOK, `{"Owned":1}`},
		{"grant?to=bob", adminToken, "b", sword, http.StatusAccepted, `{"waiting":true}`},
		{"grant?to=ann", "", "c", sword, http.StatusUnauthorized, "admin token"},
		{"grant?to=ann", adminToken, "", sword, http.StatusBadRequest, "Idempotency-Key"},
		{"grant?to=ann", adminToken, strings.Repeat("k", 256), sword, http.StatusBadRequest, "1 to 255"},
		{"grant?to=ann", adminToken, "a", `{"Item": 2}`, http.StatusConflict, "another request"},
		{"grant?to=ann", adminToken, "d", `{"Item": 0}`, http.StatusUnprocessableEntity, "no such item"},
		{"grant?to=ann", adminToken, "e", `{"Itme": 1}`, http.StatusBadRequest, `send the form {\"Item\":0}`},
		{"grant?to=ann", adminToken, "e", sword + sword, http.StatusBadRequest, "not JSON"},
		{"grant?to=ann", adminToken, "e", strings.Repeat(" ", 1<<20) + sword, http.StatusRequestEntityTooLarge, "several commands"},
		{"grant?player=ann", adminToken, "e", sword, http.StatusBadRequest, "give ?to="},
		{"grant", adminToken, "e", sword, http.StatusBadRequest, "needs an addressee"},
		{"grant?to=nobody", adminToken, "e", sword, http.StatusNotFound, "has ever logged in"},
		{"gift?to=ann", adminToken, "e", sword, http.StatusNotFound, "grant"},
	} {
		request, err := http.NewRequestWithContext(bounded(t), http.MethodPost, "http://"+s.Admin+adminapi.PathCommands+c.path, strings.NewReader(c.body))
		must(t, err)
		request.Close, request.Header = true, http.Header{"Authorization": {"Bearer " + c.token}, adminapi.KeyHeader: {c.key}}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); response.StatusCode != c.status || !strings.Contains(string(body), c.want) {
			t.Errorf("%s with the key %.10q got %d %s, want %d and %q", c.path, c.key, response.StatusCode, body, c.status, c.want)
		}
	}
	sh.fails("its request in JSON", "command", "grant", "{Item: 1}", "--admin", s.Admin)
	sh.fails("no such item", "command", "grant", "{}", "--to", "ann", "--admin", s.Admin)
	if has := s.awaitBelongings("ann", 0, 1); len(has.Granted) != 1 {
		t.Errorf("ann has %+v", has)
	}
}
