package clients_test

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func init() {
	builders = append(builders, func(t *testing.T) []program {
		node, script := toolchain(t, "node"), filepath.Join(scratch, "player.mjs")
		bundle := exec.CommandContext(t.Context(), toolchain(t, "../transport/web/node_modules/.bin/esbuild"),
			"../transport/web/test/player.ts", "--bundle", "--platform=node", "--format=esm", "--outfile="+script)
		if output, err := bundle.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return []program{{"ts-ws", "websocket", []string{node, "--experimental-websocket", script}}}
	})
}
