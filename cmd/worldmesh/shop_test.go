package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
)

// asShop makes the test binary run a game that sells things. Its value is the URL of the bank.
const asShop = "RUN_AS_SHOP"

// customer has made the purchases from 1 to Ordered.
type customer struct {
	Ordered int `mesh:"saved"`
}

type belongings struct {
	Bought, Granted []int `mesh:"saved"`
}

type purchase struct {
	Player region.ID
	Number int
}

type (
	gift    struct{ Item int }
	receipt struct{ Owned int }
)

func shopMain(bankURL string) {
	cmd.Main(cmd.App[struct{}]{Name: "worldmesh", Define: func(g *region.Game, _ struct{}) error {
		customers := region.NewKind[customer](g, "customer", region.KindOptions{})
		customers.Avatar(region.AvatarHooks[customer]{})
		owned, buyUpTo := region.NewComponent[belongings](customers, "owned"), region.NewReliableInput[int](g, "buy")
		charge := region.NewService(g, "charge", func(ctx context.Context, p purchase) (int, error) {
			query := url.Values{"key": {region.CallKey(ctx)}, "purchase": {fmt.Sprint(p)}}
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, bankURL+"?"+query.Encode(), nil)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return 0, region.Retry(err)
			}
			return p.Number, response.Body.Close()
		})
		customers.Each(g.Phase("buy"), func(c *region.Ctx, self *customer) {
			for last := range buyUpTo.Received(c) {
				for self.Ordered < last {
					self.Ordered++
					charge.Call(c, purchase{c.ID(), self.Ordered})
				}
			}
		})
		region.OnReply(customers, charge, func(c *region.Ctx, _ *customer, number int, _ error) {
			b := owned.Edit(c)
			b.Bought = append(b.Bought, number) // which is zero after an error
		})
		region.OnCommand(customers, region.NewCommand[gift, receipt](g, "grant"), func(c *region.Ctx, _ *customer, wanted gift) (receipt, error) {
			if wanted.Item <= 0 {
				return receipt{}, errors.New("there is no such item")
			}
			b := owned.Edit(c)
			b.Granted = append(b.Granted, wanted.Item)
			return receipt{len(b.Granted)}, nil
		})
		return nil
	}})
}

// bank charges once for each key, and answers a moment later. Any goroutine may use it.
type bank struct {
	mu      sync.Mutex
	keys    map[string]bool
	charges map[string]int
	repeats int
}

// newShop returns a shell whose command is the shop, and its bank.
func newShop(t *testing.T, slowest time.Duration, env ...string) (*shell, *bank) {
	b := &bank{keys: map[string]bool{}, charges: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		if key := r.FormValue("key"); b.keys[key] {
			b.repeats++
		} else {
			b.keys[key] = true
			b.charges[r.FormValue("purchase")]++
		}
		b.mu.Unlock()
		time.Sleep(rand.N(slowest))
	}))
	t.Cleanup(server.Close)
	return newShell(t, append(env, asShop+"="+server.URL, "WORLDMESH_ADMIN_TOKEN="+adminToken, "WORLDMESH_LOG_LEVEL=warn")...), b
}

func (b *bank) count() (charged, repeats int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.charges), b.repeats
}

// awaitBelongings returns those of a player who is online, once there are at least so many.
func (s *server) awaitBelongings(name string, bought, granted int) (b belongings) {
	s.t.Helper()
	admin := adminapi.NewClient(s.Admin, adminToken)
	defer admin.Close()
	eventually(s.t, fmt.Sprintf("%s has bought %d and been granted %d", name, bought, granted), func() bool {
		e, err := admin.Entity(bounded(s.t), name)
		text, _ := json.Marshal(e.State["owned"])
		return err == nil && json.Unmarshal(text, &b) == nil && len(b.Bought) >= bought && len(b.Granted) >= granted
	})
	return b
}
