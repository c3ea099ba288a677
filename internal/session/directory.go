package session

import (
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Courier takes messages to the directories of other nodes, in order. It copies and does not block.
type Courier interface {
	// Post may hold a message back until the node's regions next send something.
	Post(to grid.NodeID, message []byte)
	// Rush sends a message at once, after all that was posted before it.
	Rush(to grid.NodeID, message []byte)
}

// Directory has the sessions whose gateway is this node, and a proxy for each other whose connection or
// avatar has been here. Any goroutine may use it, and looking a session up takes no lock.
type Directory struct {
	rules   *world.Rules
	self    grid.NodeID
	courier Courier
	saves   func(rows *world.Rows, tick world.Tick)
	// names has those of the players who have no session here, by avatar.
	names sync.Map
	// sessions maps an avatar's id to its *Session.
	sessions  sync.Map
	early     reorderBuffer
	repeats   repeatTable
	transfers transferTable

	// mu orders changes to sessions, and the announcements of them.
	mu sync.Mutex
	// layout has only the nodes. home has the sessions whose home is this one, and tells wait for Forward.
	layout grid.Layout
	home   map[world.ID]*homeEntry
	tells  []heldTell
	// stamp is the highest that this node has made or heard.
	stamp uint64
}

// NewDirectory returns an empty directory. courier is nil if the process runs the world alone.
// saves, if not nil, gets the rows of the avatars whose gateway is here.
func NewDirectory(rules *world.Rules, self grid.NodeID, courier Courier, saves func(rows *world.Rows, tick world.Tick)) *Directory {
	return &Directory{rules: rules, self: self, courier: courier, home: map[world.ID]*homeEntry{}, saves: saves}
}

func (d *Directory) find(avatar world.ID) *Session {
	found, _ := d.sessions.Load(avatar)
	session, _ := found.(*Session)
	return session
}

// Session returns an avatar's session. If this node has none, that is a proxy without a connection, until the session's home answers.
func (d *Directory) Session(avatar world.ID) *Session {
	if session := d.find(avatar); session != nil {
		return session
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.find(avatar) == nil {
		d.addBlank(avatar)
	}
	return d.find(avatar)
}

// addBlank needs the lock.
func (d *Directory) addBlank(avatar world.ID) *Session {
	blank := &Session{avatar: avatar, rules: d.rules, away: &remoteSession{}}
	if d.put(blank); d.courier != nil {
		d.register(blank, d.courier.Rush)
	}
	return blank
}

// Know notes the name of an avatar's player.
func (d *Directory) Know(avatar world.ID, name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if session := d.find(avatar); session != nil {
		session.learnName(name)
	} else {
		d.names.Store(avatar, name)
	}
}

// Name returns the name of an avatar's player. It may be empty if neither their connection nor their avatar has been on this node.
func (d *Directory) Name(avatar world.ID) string {
	known, _ := d.names.Load(avatar) // first, since it is deleted once there is a session
	if session := d.find(avatar); session != nil {
		return session.Name()
	}
	name, _ := known.(string)
	return name
}

// put replaces an avatar's session. The lock must be held.
func (d *Directory) put(session *Session) {
	session.directory.Store(d)
	old := d.find(session.avatar)
	if old == session {
		return
	}
	session.learnName(d.Name(session.avatar))
	defer d.names.Delete(session.avatar)
	if old != nil {
		old.successor.Store(session)
		old.outdate()
		if old.departed != nil && session.away != nil {
			d.forward(session, *old.departed)
		}
	}
	d.sessions.Store(session.avatar, session)
}

// Host makes this node the gateway of a session, in place of any other of that avatar.
func (d *Directory) Host(session *Session, name string) {
	session.learnName(name)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stamp = max(d.stamp, session.serial.Load())
	d.put(session)
	d.announceLocked(session)
}

// Forget ends a session whose gateway is here, once no region can have its avatar.
func (d *Directory) Forget(session *Session) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sessions.CompareAndDelete(session.avatar, session) && d.courier != nil {
		d.sendOrTake(d.layout.Home(session.avatar), codec.AppendU64(begin(nil, forgetKind, session.avatar), session.stamp.Load()), d.courier.Rush)
	}
}

func (d *Directory) nextStamp(least uint64) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stamp = max(d.stamp+1, least)
	return d.stamp
}

func (d *Directory) announce(session *Session) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.find(session.avatar) == session {
		d.announceLocked(session)
	}
}

func (d *Directory) announceLocked(session *Session) {
	d.stamp++
	if session.stamp.Store(d.stamp); d.courier != nil {
		d.register(session, d.courier.Rush)
	}
}

func (d *Directory) eachAtGateway(visit func(*Session)) {
	d.sessions.Range(func(_, value any) bool {
		if session, ok := value.(*Session); ok && session.away == nil {
			visit(session)
		}
		return true
	})
}

// Tell is Session.Tell for an avatar's player, or for all if that is zero. It reports false if that takes TellByHome.
func (d *Directory) Tell(to world.ID, message []byte, tick world.Tick, order uint32) bool {
	if session := d.find(to); session != nil && session.announced() {
		session.Tell(message, tick, order)
		return true
	} else if to != 0 {
		return d.courier == nil
	}
	d.tellAll(message, tick, order)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, node := range d.layout.Nodes {
		if node != d.self {
			d.courier.Rush(node, appendPlainNotice(tellHead(0, 0, tick, order), message))
		}
	}
	return true
}

// Save takes avatars to their gateways.
func (d *Directory) Save(rows *world.Rows, tick world.Tick) {
	if d.courier != nil {
		rows = d.sendAwayRows(rows, tick)
	}
	if rows.Len() > 0 && d.saves != nil {
		d.saves(rows, tick)
	}
}

// sendAwayRows returns the rows whose gateway is here.
func (d *Directory) sendAwayRows(rows *world.Rows, tick world.Tick) *world.Rows {
	var kept world.Rows
	for row := range rows.All(d.rules) {
		if session := d.Session(row.Head().ID); session.away == nil {
			kept.Add(d.rules.Avatar, row)
		} else if session.announced() {
			session.sendToGateway(session.rowMessage(saveKind, row, tick))
		}
	}
	return &kept
}
