package client

import "github.com/worldmesh/worldmesh/internal/world"

// Reason is why an entity left the view. A later server may give one that has no name here.
type Reason uint8

// The reasons.
const (
	ReasonOutOfRange = Reason(world.OutOfRange)
	// ReasonOverCap means that the view is full, and others of its kind are nearer.
	ReasonOverCap = Reason(world.OverCap)
	// ReasonFiltered means that the game hides the entity from this player.
	ReasonFiltered = Reason(world.Filtered)
	// ReasonDespawned means that the entity no longer exists.
	ReasonDespawned = Reason(world.Despawned)
	// ReasonTeleported means that the entity, or the player's own avatar, has teleported.
	ReasonTeleported = Reason(world.Teleported)
	ReasonLoggedOut  = Reason(world.LoggedOut)
	// ReasonReset means that the whole view starts again, after a restart or on a new connection.
	// The server never sends it.
	ReasonReset = Reason(world.Reset)
	// ReasonOwnerChanged means that the entity has become the player's, or ceased to be. If they may see it,
	// it enters again.
	ReasonOwnerChanged = Reason(world.OwnerChanged)
	// ReasonOutOfSight means that no viewpoint of the player or their team sees the entity any more.
	ReasonOutOfSight = Reason(world.OutOfSight)
	// ReasonTeamChanged means that the entity or the player has changed teams. It enters again if the player
	// may still see it, with the fields that are now for them.
	ReasonTeamChanged = Reason(world.TeamChanged)
)

// String returns the reason in a word or two.
func (r Reason) String() string { return world.Reason(r).String() }
