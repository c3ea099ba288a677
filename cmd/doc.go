// Package cmd is the whole command line for any game. A game's main function is one call of [Main].
//
// # Describing the game
//
// An [App] needs a Name and a Define function, which is written on package region. Its Defaults are
// the game's own settings, its Bot plays in the tools, and its Page is served to browsers.
//
// # What the program can then do
//
//   - Run the world: serve, config, token, drain.
//   - Look into it: top, nodes, regions, handoffs, entity, audit.
//   - Exercise it: bots, sim, replay, bench.
package cmd
