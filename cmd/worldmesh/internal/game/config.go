package game

import "time"

// Config is the [game] section of the configuration. It and its parts are plain values, which
// nobody changes once the game is defined. Distances are in world units.
type Config struct {
	Walk        WalkConfig     `doc:"How players walk."`
	Teleport    TeleportConfig `doc:"Where and how often players may teleport."`
	Combat      CombatConfig   `doc:"How players fight, die and respawn."`
	Items       ItemConfig     `doc:"What dead monsters leave behind."`
	Orders      OrderConfig    `doc:"How players command their units."`
	Monsters    []MonsterType  `doc:"The types of monster."`
	SpawnPoints []SpawnPoint   `json:"-" doc:"Where monsters live; a point outside the world is left out."`
	Units       []UnitType     `doc:"The units that each player commands, at most 6 in all."`
	Obstacles   []Obstacle     `json:"-" doc:"What blocks movement and sight; one wholly outside the world is left out."`

	ReplacedMonsters []Replacement `json:"-" doc:"What the saved monsters of a type that was renamed or removed become."`
}

// Replacement is an entry of [[game.replaced_monsters]].
type Replacement struct {
	Old string `doc:"The name of a type that game.monsters no longer has."`
	New string `doc:"The name of one that it has."`
}

// WalkConfig is [game.walk].
type WalkConfig struct {
	MaxSpeed     float64 `above:"0" max:"10000" doc:"Top speed in units per second."`
	Acceleration float64 `above:"0" max:"1000000" doc:"Gain of speed in units per second squared."`
	Braking      float64 `min:"0" max:"1000000" doc:"Loss of speed without a direction, in units per second squared."`
	Friction     float64 `min:"0" max:"1000" doc:"Grip per second: it turns the velocity towards the direction, and adds to braking."`
}

// TeleportConfig is [game.teleport].
type TeleportConfig struct {
	Allowed  bool          `doc:"Whether players may teleport."`
	Range    float64       `min:"0" doc:"The longest teleport; 0 is unlimited."`
	Cooldown time.Duration `min:"0s" doc:"The least time from one teleport to the next."`
}

// CombatConfig is [game.combat].
type CombatConfig struct {
	Health        int16         `min:"1" doc:"A player's full health."`
	Damage        int16         `min:"0" doc:"The health that a player's attack takes."`
	Range         float64       `above:"0" max:"10000" doc:"Length of the capsule that an attack sweeps."`
	Radius        float64       `min:"0" max:"1000" doc:"Radius of that capsule."`
	Delay         time.Duration `min:"0s" doc:"Time from the start of an attack until it lands."`
	Recovery      time.Duration `min:"0s" doc:"Time from its landing until the next may start."`
	Rewind        bool          `doc:"Whether an attack hits targets where the attacker saw them, rather than where they are."`
	Respawn       time.Duration `min:"0s" doc:"How long a player or unit stays dead."`
	RespawnRadius float64       `min:"0" max:"1000000000" doc:"How far from the place of death a player may respawn."`
}

// ItemConfig is [game.items].
type ItemConfig struct {
	Range    float64       `above:"0" max:"10000" doc:"How far a player reaches to pick up or give an item."`
	Lifetime time.Duration `min:"0s" doc:"How long an item lasts on the ground; 0 is for ever."`
	BagSize  int           `min:"1" max:"1000" doc:"How many items a player can carry; one who already has more keeps them."`
}

// OrderConfig is [game.orders].
type OrderConfig struct {
	Range    float64       `above:"0" doc:"How far from a unit the point of an order may be."`
	Cooldown time.Duration `min:"0s" doc:"The least time between a player's orders, on average."`
	Burst    int           `min:"1" max:"64" doc:"How many orders may come at once before the cooldown applies."`
	Spacing  float64       `above:"0" max:"10000" doc:"Radius of the ring in which a group stands."`
}

// Fighter is what monsters and units have in common.
type Fighter struct {
	Name     string        `doc:"The name of the type."`
	Health   int16         `min:"1" doc:"Full health."`
	Speed    float64       `above:"0" max:"10000" doc:"Speed in units per second."`
	Sight    float64       `min:"0" max:"10000" doc:"How far away it notices an enemy."`
	Ranged   bool          `doc:"Whether it shoots; a target can step out of range of a blow, but must hide from a shot."`
	Damage   int16         `min:"0" doc:"The health that an attack takes."`
	Range    float64       `above:"0" max:"10000" doc:"How far away it starts an attack."`
	Delay    time.Duration `min:"0s" doc:"Time from the start of an attack until it lands."`
	Cooldown time.Duration `min:"0s" doc:"Time from the start of an attack until the next may start."`
}

// MonsterType is an entry of [[game.monsters]].
type MonsterType struct {
	Fighter
	Leash   float64       `above:"0" doc:"How far from home it chases before it returns."`
	Respawn time.Duration `above:"0s" doc:"How long it stays dead."`
}

// SpawnPoint is an entry of [[game.spawn_points]].
type SpawnPoint struct {
	Monster string  `doc:"The name of a type of monster."`
	Count   int     `min:"1" max:"100000" doc:"How many live here."`
	X       float64 `doc:"The centre along X."`
	Y       float64 `doc:"The centre along Y."`
	Radius  float64 `min:"0" max:"1000000000" doc:"How far from the centre their homes may be."`
}

// UnitType is an entry of [[game.units]].
type UnitType struct {
	Fighter
	Count     int           `min:"0" max:"6" doc:"How many each player has."`
	Abilities []AbilityType `doc:"What it can be ordered to cast."`
}

// AbilityType is an entry of [[game.units.abilities]].
type AbilityType struct {
	Name     string        `doc:"The name of the ability."`
	Heals    bool          `doc:"Whether it heals its own side, rather than hurting all others."`
	Amount   int16         `min:"1" doc:"The health that it gives or takes."`
	Range    float64       `above:"0" max:"10000" doc:"How far from the unit it may be aimed."`
	Radius   float64       `above:"0" max:"10000" doc:"Radius of the area that it affects."`
	Cooldown time.Duration `min:"0s" doc:"The least time from one cast to the next."`
}

// Obstacle is an entry of [[game.obstacles]]. It converts to a terrain.Obstacle.
type Obstacle struct {
	X      float64 `doc:"The centre along X."`
	Y      float64 `doc:"The centre along Y."`
	Width  float64 `min:"0" doc:"A box's size along X."`
	Depth  float64 `min:"0" doc:"A box's size along Y."`
	Radius float64 `min:"0" doc:"A circle's radius; on a box, it adds a rounded rim."`
}
