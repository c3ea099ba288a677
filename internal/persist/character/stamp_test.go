package character_test

import (
	"bytes"
	"testing"

	"github.com/worldmesh/worldmesh/internal/persist/character"
)

func TestAStampComesOffAsItWentOn(t *testing.T) {
	first := character.Stamp{Epoch: 1, Space: `crypt/"},{`, Life: 1<<63 + 1, From: character.Origin{Tick: 5}}
	second := character.Stamp{Epoch: 2, Kick: character.Kick{Code: 13, Reason: "}"}}
	for _, body := range []string{`{"format":2,"fields":{"stamp":1}}`, character.None} {
		record := []byte(body)
		for _, want := range []character.Stamp{first, second} {
			record = want.On(record)
			if stamp, rest := character.Split(record); stamp != want || string(rest) != body || character.IsNone(record) != (body == character.None) {
				t.Errorf("%s comes apart as %+v and %s", record, stamp, rest)
			}
		}
	}
}

func TestADamagedRecordIsNeitherStampedNorTakenForATombstone(t *testing.T) {
	for _, damaged := range []string{"", "garbage", `{"stamp":{"epoch":`, `{"stamp":{"epoch":"x"},"format":2}`, `{"stamp":{"epoch":1}`, `{"stamp":{"epoch":1},`} {
		if stamp, body := character.Split([]byte(damaged)); stamp != (character.Stamp{}) || string(body) != damaged || character.IsNone([]byte(damaged)) {
			t.Errorf("%q comes apart as %+v and %q", damaged, stamp, body)
		}
	}
	if stamped := (character.Stamp{Epoch: 1}).On([]byte("garbage")); !bytes.Equal(stamped, []byte("garbage")) {
		t.Errorf("it has become %s", stamped)
	}
}
