package session

import (
	"cmp"
	"slices"
	"unique"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Each session has a home node, which its avatar's id picks. The gateway announces every change to the home. The home
// passes that on to the session's watchers: the nodes that have had its connection or its avatar. So a login costs a
// few messages, however many nodes there are. Any other node sends its tells by way of the home.
//
// An avatar carries the last announcement with it, so that it has its connection as soon as it arrives.

// announcement is what other nodes know of a session. With no gateway it has at most the name.
type announcement struct {
	gateway grid.NodeID
	// serial is that of the session's queue, or zero without a connection.
	stamp, serial    uint64
	leaving, mayStay bool
	name             string
}

func (a announcement) append(b []byte) []byte {
	b = codec.AppendU64(codec.AppendU64(codec.AppendU64(b, a.gateway), a.stamp), a.serial)
	return codec.AppendBytes(codec.AppendBool(codec.AppendBool(b, a.leaving), a.mayStay), a.name)
}

func readAnnouncement(r *codec.Reader) announcement {
	return announcement{grid.NodeID(r.U64()), r.U64(), r.U64(), r.Bool(), r.Bool(), string(r.Bytes())}
}

// announcement reads the stamp first: whatever changes after that gets a higher one.
func (s *Session) announcement() announcement {
	a := announcement{stamp: s.stamp.Load()}
	a.leaving, a.mayStay, a.name = s.leaving.Load(), s.mayStay.Load(), s.Name()
	if s.away != nil {
		a.gateway, a.serial = s.away.gateway, s.away.serial
		return a
	}
	if d := s.directory.Load(); d != nil {
		a.gateway = d.self
	}
	if inputQueue := s.inputQueue.Load(); inputQueue != nil {
		a.serial = inputQueue.serial
	}
	return a
}

// AppendAnnouncement appends what this node knows of an avatar's session, for TakeAnnouncement on another.
func (d *Directory) AppendAnnouncement(b []byte, avatar world.ID) []byte {
	if session := d.find(avatar); session != nil {
		return session.announcement().append(b)
	}
	return announcement{}.append(b)
}

// TakeAnnouncement readies this node for an avatar that is on its way here.
func (d *Directory) TakeAnnouncement(avatar world.ID, r *codec.Reader) {
	if a := readAnnouncement(r); r.Err() == nil && a.gateway != 0 {
		d.Session(avatar).learn(a)
	}
}

// learn takes an announcement that has come with the session's avatar.
func (s *Session) learn(a announcement) {
	s.learnName(a.name)
	d := s.directory.Load()
	if d == nil || d.courier == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.find(s.avatar) == nil { // s was of the player's last login, whose end has just been heard of
		s.newest().successor.Store(d.addBlank(s.avatar))
	}
	d.takeNews(s.avatar, a)
}

func (s *Session) newest() *Session {
	for next := s.successor.Load(); next != nil; next = next.successor.Load() {
		s = next
	}
	return s
}

// homeEntry is what a home has of a session.
type homeEntry struct {
	announcement
	watchers []grid.NodeID
}

// heldTell waits at a home until every node has finished its tick. By then the home knows of every login before it.
type heldTell struct {
	avatar  world.ID
	message unique.Handle[string]
	tick    world.Tick
	order   uint32
}

// Meet puts a layout in force. If that has other nodes, every session has a new home.
func (d *Directory) Meet(layout grid.Layout) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.courier == nil || slices.Equal(layout.Members(), d.layout.Nodes) {
		return
	}
	d.layout, d.home = grid.Layout{Nodes: layout.Members()}, map[world.ID]*homeEntry{}
	var all []*Session
	d.sessions.Range(func(_, value any) bool {
		session, _ := value.(*Session)
		all = append(all, session)
		return true
	})
	slices.SortFunc(all, func(a, b *Session) int { return cmp.Compare(a.avatar, b.avatar) }) // so that a simulation repeats
	for _, session := range all {
		d.register(session, d.courier.Post)
	}
}

// Clock returns the highest stamp that this node has made or heard.
func (d *Directory) Clock() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stamp
}

// Observe takes another node's Clock. A node must have that of a session's last gateway before it takes the session
// over or logs its player in again, so every call between nodes carries it.
func (d *Directory) Observe(clock uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stamp = max(d.stamp, clock)
}

// register makes this node a watcher. It announces a session whose gateway is here with the stamp that it has, since
// another node may have just taken it over. It needs the lock, as do the functions down to takeGone.
func (d *Directory) register(session *Session, send func(grid.NodeID, []byte)) {
	message := begin(nil, watchKind, session.avatar)
	if session.away == nil {
		message = session.announcement().append(begin(nil, announceKind, session.avatar))
	}
	d.sendOrTake(d.layout.Home(session.avatar), message, send)
}

func (d *Directory) sendOrTake(to grid.NodeID, message []byte, send func(grid.NodeID, []byte)) {
	if to != d.self {
		send(to, message)
		return
	}
	r := codec.NewReader(message)
	d.takeAboutSession(to, r.U8(), world.ID(r.U64()), &r)
}

func (d *Directory) takeAboutSession(from grid.NodeID, kind byte, avatar world.ID, r *codec.Reader) {
	var a announcement
	switch kind {
	case announceKind, newsKind:
		a = readAnnouncement(r)
	case forgetKind, goneKind:
		a.stamp = r.U64()
	}
	switch d.stamp = max(d.stamp, a.stamp); {
	case r.Err() != nil:
	case kind == newsKind:
		d.takeNews(avatar, a)
	case kind == goneKind:
		d.takeGone(avatar, a.stamp)
	case d.layout.Home(avatar) != d.self: // the nodes have changed, and the sender turns to the new home
	case kind == forgetKind:
		d.takeForget(from, avatar, a.stamp)
	default:
		d.takeWatcher(from, avatar, a)
	}
}

// takeWatcher tells whoever is behind: the node that has written, or the other watchers.
func (d *Directory) takeWatcher(from grid.NodeID, avatar world.ID, a announcement) {
	entry := d.home[avatar]
	if entry == nil {
		entry = &homeEntry{}
		d.home[avatar] = entry
	}
	if !slices.Contains(entry.watchers, from) {
		entry.watchers = append(entry.watchers, from)
	}
	if a.stamp < entry.stamp {
		d.sendOrTake(from, entry.append(begin(nil, newsKind, avatar)), d.courier.Rush)
	} else if a.stamp > entry.stamp {
		entry.announcement = a
		d.tellWatchers(entry, from, a.append(begin(nil, newsKind, avatar)))
	}
}

func (d *Directory) tellWatchers(entry *homeEntry, except grid.NodeID, message []byte) {
	for _, node := range entry.watchers {
		if node != except {
			d.sendOrTake(node, message, d.courier.Rush)
		}
	}
}

// takeForget ends the session with that stamp, but not a later one of the same avatar.
func (d *Directory) takeForget(from grid.NodeID, avatar world.ID, stamp uint64) {
	if entry := d.home[avatar]; entry != nil && entry.stamp <= stamp {
		delete(d.home, avatar)
		d.tellWatchers(entry, from, codec.AppendU64(begin(nil, goneKind, avatar), stamp))
	}
}

func (d *Directory) takeNews(avatar world.ID, a announcement) {
	d.stamp = max(d.stamp, a.stamp)
	if old := d.find(avatar); old == nil || old.stamp.Load() >= a.stamp || a.gateway == 0 || a.gateway == d.self {
		return
	}
	proxySession := &Session{avatar: avatar, rules: d.rules, away: &remoteSession{gateway: a.gateway, serial: a.serial}}
	proxySession.stamp.Store(a.stamp)
	proxySession.leaving.Store(a.leaving)
	proxySession.mayStay.Store(a.mayStay)
	proxySession.learnName(a.name)
	d.put(proxySession)
}

// takeGone hears that the home has dropped a session and its watchers. This node may have the player's next already.
func (d *Directory) takeGone(avatar world.ID, stamp uint64) {
	if session := d.find(avatar); session != nil && session.stamp.Load() <= stamp {
		d.sessions.Delete(avatar)
	} else if session != nil {
		d.register(session, d.courier.Rush)
	}
}

// TellByHome is Tell for a player of whom this node does not know. The notice arrives once their home has had Forward.
func (d *Directory) TellByHome(to world.ID, message []byte, tick world.Tick, order uint32) {
	d.mu.Lock()
	home := d.layout.Home(to)
	d.mu.Unlock()
	if home == d.self {
		d.holdTell(heldTell{to, unique.Make(string(message)), tick, order})
	} else {
		d.repeats.post(d.courier, home, codec.AppendU32(codec.AppendU64(begin(nil, detourKind, to), tick), order), message)
	}
}

func (d *Directory) takeDetour(from grid.NodeID, avatar world.ID, r *codec.Reader) {
	if tick, order, message := world.Tick(r.U64()), r.U32(), d.repeats.read(from, r); len(message) > 0 {
		d.holdTell(heldTell{avatar, unique.Make(string(message)), tick, order})
	}
}

func (d *Directory) holdTell(t heldTell) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tells = append(d.tells, t)
}

// Forward passes on the tells that this home holds of a tick which every node has finished, and reports each node that it posts to.
func (d *Directory) Forward(tick world.Tick, posted func(to grid.NodeID)) {
	var due []heldTell
	var sessions []announcement
	d.mu.Lock()
	d.tells = slices.DeleteFunc(d.tells, func(t heldTell) bool {
		if entry := d.home[t.avatar]; t.tick <= tick && entry != nil && entry.serial != 0 {
			due, sessions = append(due, t), append(sessions, entry.announcement)
		}
		return t.tick <= tick
	})
	d.mu.Unlock()
	for i, t := range due {
		if to, message := sessions[i], []byte(t.message.Value()); to.gateway != d.self {
			d.repeats.post(d.courier, to.gateway, tellHead(t.avatar, to.serial, t.tick, t.order), message)
			posted(to.gateway)
		} else if inputQueue := d.gatewayQueue(t.avatar, to.serial); inputQueue != nil {
			inputQueue.SendNotice(message, t.tick, t.order)
		}
	}
}
