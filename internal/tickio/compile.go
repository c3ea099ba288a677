package tickio

import "github.com/worldmesh/worldmesh/internal/world"

// compiler is package region's. It is kept here so that region exports nothing with internal types.
var compiler any

// SetCompiler is called once, by package region's init.
func SetCompiler[Game any](compile func(string, world.Settings, func(*Game) error) (Program, error)) {
	compiler = compile
}

// Compile runs a game's define function and checks the result. Game is region.Game, which this
// package cannot import. The code is in region/program.go.
func Compile[Game any](name string, settings world.Settings, define func(*Game) error) (Program, error) {
	compile, _ := compiler.(func(string, world.Settings, func(*Game) error) (Program, error))
	return compile(name, settings, define)
}
