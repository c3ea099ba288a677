package backend

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/store"
)

// joinCluster returns a client that is asked only where slots are. As with sentinels, it must soon turn from a
// node that is silent to another.
func joinCluster(cluster *config.RedisCluster) (*redis.ClusterClient, redisServer) {
	var secure *tls.Config // the dialer has its own, but this chooses among the ports that a node announces
	if cluster.TLS {
		secure = &tls.Config{}
	}
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: cluster.Addresses, Username: cluster.Username, Password: cluster.Password, DisableIdentity: true,
		TLSConfig: secure, Dialer: dialer(cluster.TLS), DialTimeout: connectTimeout, DialerRetries: 1, ReadTimeout: connectTimeout, ContextTimeoutEnabled: true,
		// A master that falls silent gives no error for seconds.
		ClusterStateReloadInterval: 2 * time.Second,
		// A save to every partition at once must leave the journal a connection.
		PoolSize:                 2 * store.Partitions,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}), redisServer{addr: strings.Join(cluster.Addresses, ","), passwords: []string{cluster.Password}, cluster: true}
}

// master returns the slot's, as far as is known.
func (p *redisSlot) master(ctx context.Context) (*redisMaster, error) {
	s := p.store
	if s.cluster == nil {
		return s.single, nil
	}
	node, err := s.cluster.MasterForKey(ctx, p.prefix)
	if err != nil {
		return nil, err
	}
	if known, has := s.masters.Load(node); has {
		return known.(*redisMaster), nil
	}
	// Nothing may be written before it is known how many replicas to wait for.
	m := &redisMaster{client: node.WithTimeout(masterTimeout), addr: node.Options().Addr}
	if _, err := s.watch(ctx, m, true); err != nil {
		return nil, err
	}
	known, _ := s.masters.LoadOrStore(node, m)
	return known.(*redisMaster), nil
}

// slotsByMaster also forgets the masters that have none. A slot whose master is not found is left out, with the error.
func (s *redisConnection) slotsByMaster(ctx context.Context) (slots map[*redisMaster][]*redisSlot, err error) {
	slots = map[*redisMaster][]*redisSlot{}
	for _, slot := range s.slots {
		m, err := slot.master(ctx)
		if err != nil {
			s.cluster.ReloadState(ctx)
			return nil, err
		}
		slots[m] = append(slots[m], slot)
	}
	for node, m := range s.masters.Range {
		if slots[m.(*redisMaster)] == nil {
			s.masters.Delete(node)
		}
	}
	return slots, nil
}

// eachMaster calls do for all at once.
func (s *redisConnection) eachMaster(ctx context.Context, do func(*redisMaster, []*redisSlot) error) error {
	slots, err := s.slotsByMaster(ctx)
	if err != nil {
		return err
	}
	return inParallel(slices.Collect(maps.Keys(slots)), func(m *redisMaster) error { return do(m, slots[m]) })
}

// clusterView is what CLUSTER NODES says of the node that is asked.
type clusterView struct {
	// own is its id, flags, epoch and slots, and replicas counts those of its replicas that the cluster has not given up.
	own      string
	replicas int
}

func parseClusterNodes(text string) (view clusterView) {
	self, following := "", map[string]int{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line) // id, address, flags, master, ping, pong, epoch, link, slots
		if len(fields) < 8 {
			continue
		}
		if flags := strings.Split(fields[2], ","); slices.Contains(flags, "myself") {
			self, view.own = fields[0], fmt.Sprint(fields[0], flags, fields[6:])
		} else if !slices.Contains(flags, "fail") && !slices.Contains(flags, "noaddr") {
			following[fields[3]]++
		}
	}
	view.replicas = following[self]
	return view
}

var errSlotsMove = errors.New("the cluster's slots are moving; try again once that has ended")

// placement returns a text that stays the same only while no key enters or leaves a master, and none restarts.
func (s *redisConnection) placement(ctx context.Context) (masters []*redisMaster, text string, err error) {
	slots, err := s.slotsByMaster(ctx)
	masters = slices.SortedFunc(maps.Keys(slots), func(a, b *redisMaster) int { return strings.Compare(a.addr, b.addr) })
	for i := 0; s.cluster != nil && i < len(masters); i++ {
		pipe := masters[i].client.Pipeline()
		server, nodes := pipe.Info(ctx, "server"), pipe.ClusterNodes(ctx)
		for _, slot := range slots[masters[i]] {
			pipe.Exists(ctx, slot.historyKey())
		}
		_, err := pipe.Exec(ctx)
		own := parseClusterNodes(nodes.Val()).own
		if isRedirect(err) || strings.Contains(own, "->-") || strings.Contains(own, "-<-") {
			err = errSlotsMove
		}
		if err != nil {
			s.cluster.ReloadState(ctx)
			return nil, "", err
		}
		text += parseInfo(server.Val())["run_id"] + own
	}
	return masters, text, err
}

// onSteadyMasters calls scan for each master, and begins again if a key could have moved past it.
func (s *redisConnection) onSteadyMasters(ctx context.Context, action string, scan func(*redisMaster) error) error {
	for start, scans := time.Now(), 0; ; {
		masters, before, err := s.placement(ctx)
		if err == nil {
			for _, m := range masters {
				if err := scan(m); err != nil {
					return err
				}
			}
			var after string
			if _, after, err = s.placement(ctx); err == nil && after != before {
				err = errSlotsMove
			}
			start, scans = time.Now(), scans+1
		}
		if !errors.Is(err, errSlotsMove) || scans > 2 || time.Since(start) > searchTimeout || pause(ctx, 4*redirectPause) != nil {
			return s.server.failed(action, err)
		}
	}
}
