package region_test

import (
	"fmt"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// Players write in a diary, which only they can see, and which is saved with their character.
func ExampleComponent() {
	type Diary struct {
		Lines []string `mesh:"owner,saved,max=100,max=200"` // up to 100 lines of 200 bytes
	}
	type Write struct {
		Line string `mesh:"max=200"`
	}
	define := func(g *region.Game) error {
		writers := region.NewKind[struct{}](g, "writer", region.KindOptions{})
		writers.Avatar(region.AvatarHooks[struct{}]{})
		diaries := region.NewComponent[Diary](writers, "diary")
		writes := region.NewReliableInput[Write](g, "write")

		writers.Each(g.Phase("write"), func(c *region.Ctx, _ *struct{}) {
			for in := range writes.Received(c) {
				if len(diaries.Get(c).Lines) < 100 { // Get is free, and Edit makes a copy
					diary := diaries.Edit(c)
					diary.Lines = append(diary.Lines, in.Line)
				}
			}
		})
		return nil
	}

	w := regiontest.New(new(testing.T), define, regiontest.Options{}) // a test passes its own t
	for _, line := range []string{"Found a cave.", "Went in."} {
		ada := w.Join("ada") // the second login ends the first
		w.Step(1)
		ada.Send("write", Write{line})
		w.Step(1)
	}
	fmt.Printf("%q\n", regiontest.Component[Diary](w, region.PlayerID("ada"), "diary").Lines)
	// Output: ["Found a cave." "Went in."]
}

func ExampleMap() {
	var stock region.Map[string, int]
	stock.Set("rope", 2)
	stock.Set("torch", 0)
	stock.Set("apple", 5)

	for name, count := range stock.All() { // in the order of the keys
		if count == 0 {
			stock.Delete(name)
			continue
		}
		fmt.Println(name, count)
	}
	fmt.Println(stock.Has("torch"), stock.Len())
	// Output:
	// apple 5
	// rope 2
	// false 2
}
