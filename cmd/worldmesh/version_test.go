package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

func TestVersionNamesTheFormatsThatAServerWrites(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	var build struct{ Formats map[string]int }
	must(t, json.Unmarshal([]byte(sh.succeeds("version", "--json")), &build))
	sh.serve("--record", "run").interrupt()
	recording, err := os.ReadFile(filepath.Join(sh.dir, "run"))
	must(t, err)
	saved, err := os.ReadFile(filepath.Join(sh.dir, "data", "world.checkpoint"))
	must(t, err)
	for format, written := range map[string]int{
		"recording": int(recording[len("WMRECORD")]), "store": int(binary.LittleEndian.Uint16(saved)), "checkpoint": int(saved[2+len("WMCP")]),
	} {
		if build.Formats[format] != written {
			t.Errorf("the %s has format %d, and version says %v", format, written, build.Formats)
		}
	}
}
