package admin

import (
	"encoding/base64"
	"encoding/json"
	"net/http"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// position is how far a stream of handoffs has got. Its client keeps it, so that any node can go on from there.
type position struct {
	// Cursors lacks a node that has joined since, whose history is then read from its start.
	Cursors map[grid.NodeID]cursor
	// Through is the last tick up to which the handoffs behind the cursors have been sent.
	Through world.Tick
}

func (p position) encode() string {
	data, _ := json.Marshal(p) // it has only numbers
	return base64.RawURLEncoding.EncodeToString(data)
}

// parsePosition returns nil for a stream that begins anew.
func parsePosition(text string) (*position, error) {
	if text == "" || text == adminapi.FromNow {
		return nil, nil
	}
	var p position
	if data, err := base64.RawURLEncoding.DecodeString(text); err != nil || json.Unmarshal(data, &p) != nil {
		return nil, refuse(http.StatusBadRequest, "after is no position; give %q, or the last position of an earlier stream", adminapi.FromNow)
	}
	return &p, nil
}
