// Package game is the reference game: players walk, fight monsters and each other, trade items
// and command units. It uses only what worldmesh exports, and never meets a border.
//
// Start at [Define], which lists all that the game consists of. docs/reference-game.md has the rules.
package game

import (
	"time"

	"github.com/worldmesh/worldmesh/region"
)

// game is what the rules need besides an entity. It is read-only once Define returns, so all
// regions share it.
type game struct {
	Config
	world  region.World
	walker Walker

	players  *region.Kind[Player]
	monsters *region.Kind[Monster]
	graves   *region.Kind[Grave]
	items    *region.Kind[Item]
	units    *region.Kind[Unit]

	bags    *region.Component[Bag]
	squads  *region.Component[Squad]
	actions *region.Component[Actions]

	inputs struct {
		control  *region.Input[Control]
		teleport *region.Input[Teleport]
		pickUp   *region.Input[PickUp]
		drop     *region.Input[Drop]
		give     *region.Input[Give]
		order    *region.Input[Order]
	}
	events struct {
		hit      *region.Event[hit]
		heal     *region.Event[heal]
		claim    *region.Event[claim]
		handover *region.Event[handover]
		command  *region.Event[command]
		dismiss  *region.Event[dismiss]
	}
	notices struct {
		attack  *region.Notice[Attack]
		cast    *region.Notice[Cast]
		hurt    *region.Notice[Hurt]
		died    *region.Notice[Died]
		refused *region.Notice[Refusal]
	}
}

// The names of the kinds, components, inputs, notices and shared values, as clients know them.
const (
	KindPlayer  = "player"
	KindMonster = "monster"
	KindGrave   = "grave"
	KindItem    = "item"
	KindUnit    = "unit"

	ComponentBag     = "bag"
	ComponentSquad   = "squad"
	ComponentActions = "actions"

	InputControl  = "control"
	InputTeleport = "teleport"
	InputPickUp   = "pick up"
	InputDrop     = "drop"
	InputGive     = "give"
	InputOrder    = "order"

	NoticeAttack  = "attack"
	NoticeCast    = "cast"
	NoticeHurt    = "hurt"
	NoticeDied    = "died"
	NoticeRefused = "refused"

	SharedWalker = "walker"
	SharedRules  = "rules"
)

// Rules is what clients are told of the configuration. It is a plain value.
type Rules struct {
	Config
	// HasMonsters is false in a world where there is nothing to do but walk.
	HasMonsters bool
}

// Define declares the game.
func Define(def *region.Game, cfg Config) error { return new(game).define(def, cfg) }

func (g *game) define(def *region.Game, cfg Config) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	cfg, err := cfg.fit(def.World())
	if err != nil {
		return err
	}
	g.Config, g.world = cfg, def.World()
	if g.walker, err = newWalker(cfg, g.world); err != nil {
		return err
	}
	if len(cfg.Obstacles) > 0 {
		def.SetTerrain(g.walker.Terrain)
	}
	def.Reach = max(def.Reach, cfg.longestRange())
	def.MaxStep = max(def.MaxStep, cfg.longestStep(g.world.Period))

	g.declareKinds(def)
	g.declareLists(def)
	g.declareMessages(def)
	g.declareMigrations()
	g.declareHandlers()
	g.declarePhases(def)
	def.OnStart(g.populate)
	def.Share(SharedWalker, g.walker)
	def.Share(SharedRules, Rules{Config: cfg, HasMonsters: len(cfg.SpawnPoints) > 0})
	return nil
}

func (g *game) declareKinds(def *region.Game) {
	g.players = region.NewKind[Player](def, KindPlayer, region.KindOptions{Radius: BodyRadius, Rewind: true})
	g.players.Avatar(region.AvatarHooks[Player]{Start: g.start, Join: g.join, Leave: g.leave})
	g.bags = region.NewComponent[Bag](g.players, ComponentBag).Readable() // a giver looks for room in it
	g.squads = region.NewComponent[Squad](g.players, ComponentSquad)

	g.monsters = region.NewKind[Monster](def, KindMonster, region.KindOptions{
		Radius: BodyRadius, Rewind: true, Refresh: 200 * time.Millisecond,
	})
	g.graves = region.NewKind[Grave](def, KindGrave, region.KindOptions{})
	g.graves.Filter(func(_, _ region.Other) bool { return false })

	g.items = region.NewKind[Item](def, KindItem, region.KindOptions{Priority: 0.5})
	g.units = region.NewKind[Unit](def, KindUnit, region.KindOptions{Radius: BodyRadius, Rewind: true, Priority: 0.5, Wakes: true})
	g.actions = region.NewComponent[Actions](g.units, ComponentActions)
}

func (g *game) declareMessages(def *region.Game) {
	g.inputs.control = region.NewInput[Control](def, InputControl)
	g.inputs.teleport = region.NewReliableInput[Teleport](def, InputTeleport)
	g.inputs.pickUp = region.NewReliableInput[PickUp](def, InputPickUp)
	g.inputs.drop = region.NewReliableInput[Drop](def, InputDrop)
	g.inputs.give = region.NewReliableInput[Give](def, InputGive)
	g.inputs.order = region.NewReliableInput[Order](def, InputOrder)

	g.events.hit = region.NewEvent[hit](def, "hit")
	g.events.heal = region.NewEvent[heal](def, "heal")
	g.events.claim = region.NewEvent[claim](def, "claim")
	g.events.handover = region.NewEvent[handover](def, "handover")
	g.events.command = region.NewEvent[command](def, "command")
	g.events.dismiss = region.NewEvent[dismiss](def, "dismiss")

	g.notices.attack = region.NewNotice[Attack](def, NoticeAttack)
	g.notices.cast = region.NewNotice[Cast](def, NoticeCast)
	g.notices.hurt = region.NewNotice[Hurt](def, NoticeHurt)
	g.notices.died = region.NewReliableNotice[Died](def, NoticeDied)
	g.notices.refused = region.NewReliableNotice[Refusal](def, NoticeRefused)
}

func (g *game) declareHandlers() {
	region.OnEvent(g.players, g.events.hit, g.hitPlayer)
	region.OnEvent(g.monsters, g.events.hit, g.hitMonster)
	region.OnEvent(g.units, g.events.hit, g.hitUnit)
	region.OnEvent(g.players, g.events.heal, g.healPlayer)
	region.OnEvent(g.units, g.events.heal, g.healUnit)

	region.OnEvent(g.items, g.events.claim, g.grantClaim)
	region.OnReturn(g.players, g.events.claim, g.claimFailed)
	// An item on its way ends with its receiver, or else its giver, or else on the ground.
	region.OnEvent(g.players, g.events.handover, g.receive)
	region.OnReturn(g.players, g.events.handover, g.receive)
	g.events.handover.OnDeadLetter(func(c *region.Ctx, h handover) { g.putDown(c, h.Serial) })

	region.OnEvent(g.units, g.events.command, g.takeCommand)
	region.OnEvent(g.units, g.events.dismiss, func(c *region.Ctx, _ *Unit, _ region.ID, _ dismiss) { c.Despawn() })
}

func (g *game) declarePhases(def *region.Game) {
	movement := def.Phase("player movement")
	g.players.Each(movement, g.movePlayer)
	g.units.Each(movement, g.moveUnit)

	combat := def.Phase("player combat")
	g.players.Each(combat, g.actPlayer)
	g.units.Each(combat, g.actUnit)

	g.monsters.Each(def.Phase("monster combat"), g.attackWithMonster)

	simulation := def.Phase("monster simulation")
	g.monsters.Each(simulation, g.moveMonster)
	g.graves.Each(simulation, g.respawnMonster)
	g.items.Each(simulation, expireItem)

	notifications := def.Phase("monster notifications")
	g.monsters.Each(notifications, g.reportMonster)
	g.monsters.Each(notifications, g.restMonster)
}

// ticks returns how many ticks it takes for d to pass, to the nearest.
func (g *game) ticks(d time.Duration) int { return int(d.Round(g.world.Period) / g.world.Period) }
