package session

import (
	"slices"
	"sync"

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

// Directory has a session for every avatar in the world: the real one if its gateway is this node,
// and otherwise a proxy. Any goroutine may use it, and looking a session up takes no lock.
type Directory struct {
	rules   *world.Rules
	courier Courier
	saves   func(rows *world.Rows, tick world.Tick)
	// sessions maps an avatar's id to its *Session.
	sessions  sync.Map
	early     reorderBuffer
	repeats   repeatTable
	transfers transferTable

	// mu orders changes to sessions, and the announcements of them.
	mu    sync.Mutex
	peers []grid.NodeID
	// stamp is the highest that this node has made or heard.
	stamp uint64
}

// NewDirectory returns an empty directory. courier is nil if the process runs the world alone.
// saves, if not nil, gets the rows of the avatars whose gateway is here.
func NewDirectory(rules *world.Rules, courier Courier, saves func(rows *world.Rows, tick world.Tick)) *Directory {
	return &Directory{rules: rules, courier: courier, saves: saves}
}

func (d *Directory) find(avatar world.ID) *Session {
	found, _ := d.sessions.Load(avatar)
	session, _ := found.(*Session)
	return session
}

// Session returns an avatar's session. An avatar can arrive before its session's announcement, and
// then gets a proxy without a connection.
func (d *Directory) Session(avatar world.ID) *Session {
	if session := d.find(avatar); session != nil {
		return session
	}
	return d.since(avatar, 0)
}

// since is Session for a client state that has seen the announcement with that stamp. If it has come faster
// than that, what is known here may be of the player's last login, and must not be acted on.
func (d *Directory) since(avatar world.ID, stamp uint64) *Session {
	d.mu.Lock()
	defer d.mu.Unlock()
	if old := d.find(avatar); old == nil || old.away != nil && old.stamp.Load() < stamp {
		blank := &Session{avatar: avatar, rules: d.rules, away: &remoteSession{}}
		blank.stamp.Store(stamp)
		d.put(blank)
	}
	return d.find(avatar)
}

// Know notes the name of an avatar's player.
func (d *Directory) Know(avatar world.ID, name string) { d.Session(avatar).learnName(name) }

// Name returns the name of an avatar's player, or nothing.
func (d *Directory) Name(avatar world.ID) string {
	if session := d.find(avatar); session != nil {
		return session.Name()
	}
	return ""
}

// put replaces an avatar's session. The lock must be held.
func (d *Directory) put(session *Session) {
	session.directory.Store(d)
	old := d.find(session.avatar)
	if old == session {
		return
	}
	if old != nil {
		session.learnName(old.Name())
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
	if d.sessions.CompareAndDelete(session.avatar, session) {
		d.stamp++
		d.broadcast(forgetMessage(session.avatar, d.stamp))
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
	if session.stamp.Store(d.stamp); len(d.peers) > 0 {
		d.broadcast(announceMessage(session))
	}
}

func (d *Directory) broadcast(message []byte) {
	for _, peer := range d.peers {
		d.courier.Rush(peer, message)
	}
}

// Meet sets the other nodes, and tells the new ones of the sessions whose gateway is here. Each keeps
// its stamp, since another node may have just taken it over.
func (d *Directory) Meet(peers []grid.NodeID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, peer := range peers {
		if !slices.Contains(d.peers, peer) {
			d.eachAtGateway(func(session *Session) { d.courier.Post(peer, announceMessage(session)) })
		}
	}
	d.peers = peers
}

func (d *Directory) eachAtGateway(visit func(*Session)) {
	d.sessions.Range(func(_, value any) bool {
		if session, ok := value.(*Session); ok && session.away == nil {
			visit(session)
		}
		return true
	})
}

// Tell is Session.Tell for an avatar's player, or for all if that is zero.
func (d *Directory) Tell(to world.ID, message []byte, tick world.Tick, order uint32) {
	if session := d.find(to); session != nil {
		session.Tell(message, tick, order)
	} else if to == 0 {
		d.tellAll(message, tick, order)
		d.mu.Lock()
		defer d.mu.Unlock()
		d.broadcast(appendPlainNotice(tellHead(0, 0, tick, order), message))
	}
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
