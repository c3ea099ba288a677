package clients_test

import (
	"github.com/worldmesh/worldmesh/region"
)

// The game of the bindings' tests has every type, and names that one language or another cannot take as they are.
type (
	every struct {
		Items   []Entity `mesh:"max=4"`
		Flag    bool
		I8      int8
		I16     int16
		I32     int32
		I64     int64
		U8      uint8
		U16     uint16
		U32     uint32
		U64     uint64
		F32     float32 `mesh:"step=0.25"`
		F64     float64
		Who     region.ID
		Due     region.Timer
		Label   region.Text
		Words   string
		Blob    []byte
		Slots   [3]int16
		Grid    [][]string `mesh:"max=4"`
		Counts  region.Map[string, int32]
		ByID    region.Map[region.ID, Entity]
		Lists   region.Map[int8, []*uint16]
		Maybe   *int32
		Never   *Entity
		Note    *string
		Some    *[]region.Vec3
		Awkward awkward
	}
	// Entity has the name of a type of each library.
	Entity struct {
		Name  string
		Count uint8
	}
	pair[T any] struct{ First, Second T }
	awkward     struct {
		class, Equals, Fill, Größe, _1, Errno, Int32T, 名前 int32 //nolint:unused // the clients use them
		Pair                                              pair[Entity]
		Inline                                            struct{ Nothing struct{} }
	}
	keeper struct {
		Score  int32  `mesh:"all"`
		Steps  uint32 `mesh:"owner"`
		Name   string `mesh:"all"`
		Entity bool   `mesh:"all"`
	}
	pack[E any] struct {
		All E `mesh:"all"`
	}
	step struct {
		To   region.Vec3
		Keys [2]bool
	}

	// grownEvery and grownKeeper are those of a later build, which has added fields and reordered the rest.
	grownEvery struct {
		Added   string
		Awkward awkward
		Some    *[]region.Vec3
		Note    *string
		Never   *Entity
		Maybe   *int32
		Lists   region.Map[int8, []*uint16]
		ByID    region.Map[region.ID, Entity]
		Counts  region.Map[string, int32]
		Grid    [][]string `mesh:"max=8"`
		Slots   [3]int16
		Blob    []byte
		Words   region.Text
		Label   string
		Due     region.Timer
		Who     region.ID
		F64     float64
		F32     float32
		U64     uint64
		U32     uint32
		U16     uint16
		U8      uint8
		I64     int64
		I32     int32
		I16     int16
		I8      int8
		Flag    bool
		Items   []struct {
			Added bool
			Count uint8
			Name  string
		}
	}
	grownKeeper struct {
		Added  float32 `mesh:"all"`
		Entity bool    `mesh:"all"`
		Name   string  `mesh:"all"`
		Steps  uint32  `mesh:"owner"`
		Score  int32   `mesh:"all"`
	}
)

func (k *keeper) fields() (*int32, *uint32, *string)      { return &k.Score, &k.Steps, &k.Name }
func (k *grownKeeper) fields() (*int32, *uint32, *string) { return &k.Score, &k.Steps, &k.Name }

// defineZoo returns a build of the game. edit names what it does differently besides its types.
func defineZoo[Keeper, Every any](edit string) func(*region.Game) error {
	return func(g *region.Game) error {
		if edit == "grown" {
			extras := region.NewKind[tally](g, "extra", region.KindOptions{})
			g.OnStart(func(c *region.Ctx) { extras.Spawn(c, region.Body{}, tally{}) })
			region.NewInput[walk](g, "extra")
			region.NewNotice[walk](g, "extra")
			region.NewGlobal[tally](g, "extra")
		}
		heroes := region.NewKind[Keeper](g, "hero", region.KindOptions{})
		if edit == "grown" {
			region.NewComponent[bag](heroes, "extra")
		}
		packs := region.NewComponent[pack[Every]](heroes, "pack")
		if edit != "no component" {
			region.NewComponent[bag](heroes, "score")
		}
		region.NewKind[struct{}](g, "class", region.KindOptions{})
		region.NewKind[keeper](g, `2d */ ??/ "<é>"\`, region.KindOptions{})
		total, gave := region.NewGlobal[tally](g, "tally"), region.NewEvent[int32](g, "gave")
		region.OnGlobalEvent(total, gave, func(_ *region.Ctx, t *tally, _ region.ID, n int32) { t.Total = n })
		region.NewGlobal[tally](g, "client")
		newSteps := region.NewInput[step]
		if edit == "reliable steps" {
			newSteps = region.NewReliableInput[step]
		}
		steps, echoes, names := newSteps(g, "step"), region.NewReliableInput[Every](g, "echo"), region.NewReliableInput[string](g, "set name")
		region.NewReliableInput[struct{}](g, "new")
		echoed := region.NewReliableNotice[Every](g, "echoed")
		if edit != "no notice" {
			region.NewNotice[int64](g, "+")
		}
		g.Share("speed", speed)

		heroes.Avatar(region.AvatarHooks[Keeper]{})
		heroes.Each(g.Phase("act"), func(c *region.Ctx, k *Keeper) {
			playable, ok := any(k).(interface {
				fields() (*int32, *uint32, *string)
			})
			if !ok {
				return
			}
			score, walked, name := playable.fields()
			for in := range steps.Received(c) {
				if in.To.Y == 2 && in.Keys[1] {
					*walked++
				}
			}
			for in := range names.Received(c) {
				*name = in
			}
			for in := range echoes.Received(c) {
				packs.Edit(c).All, *score = in, 7
				echoed.Multicast(c, in)
				gave.SendToGlobal(c, total, 9)
			}
		})
		return nil
	}
}
