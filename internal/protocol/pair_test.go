package protocol

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func TestPairIsTwoOrdinaryVarints(t *testing.T) {
	var edges []int64
	for shift := range 40 {
		edges = append(edges, 1<<shift-1, 1<<shift, -1<<shift, -1<<shift-1, 1<<shift|1)
	}
	for _, x := range edges {
		for _, y := range edges {
			if got, want := appendPair([]byte{9}, x, y), binary.AppendVarint(binary.AppendVarint([]byte{9}, x), y); !bytes.Equal(got, want) {
				t.Fatalf("%d and %d are %x, want %x", x, y, got, want)
			}
		}
	}
}
