package shard

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"runtime/pprof"
	"strings"
)

// gameLine returns the innermost line of game code on the goroutines that have a profiler's label.
func gameLine(label, value string) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // writing to a string cannot fail
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if !strings.Contains(stack, fmt.Sprintf("%q:%q", label, value)) {
			continue
		}
		for _, frame := range profileFrame.FindAllStringSubmatch(stack, -1) {
			if function, line := frame[1], frame[2]; isGameCode(function) {
				return line
			}
		}
	}
	return "an unknown line"
}

var (
	profileFrame = regexp.MustCompile(`(?m)^#\t0x\w+\t(.+)\+0x\w+\t+(.+:\d+)$`)
	engineCode   = regexp.MustCompile(`^github\.com/worldmesh/worldmesh/(region|internal|shard)[./]`)
)

// isGameCode leaves out the engine and the standard library, whose paths start without a dot.
func isGameCode(function string) bool {
	root, _, nested := strings.Cut(function, "/")
	if !nested {
		root, _, _ = strings.Cut(function, ".")
	}
	build, _ := debug.ReadBuildInfo()
	ownModule := build != nil && strings.HasPrefix(build.Main.Path+"/", root+"/")
	return !engineCode.MatchString(function) && (root == "main" || ownModule || strings.Contains(root, "."))
}
