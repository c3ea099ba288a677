package game

import "github.com/worldmesh/worldmesh/region"

// DefineWithBags is Define for a test that puts items into bags.
func DefineWithBags(def *region.Game, cfg Config) (*region.Component[Bag], error) {
	g := &game{}
	err := g.define(def, cfg)
	return g.bags, err
}
