package checkpoint

import (
	"bytes"
	"testing"
)

func TestCheckpointWithATypeOfALaterReleaseIsRefused(t *testing.T) {
	body, err := unpack(oldCheckpoint(t))
	must(t, err)
	later := bytes.Replace(body, []byte(`"type":"timer"`), []byte(`"type":"later"`), 1)
	wantRefusal(t, compile(t, oldGame), pack(t, later), `the kind "hero" has a field of a type that this server does not know`)
}
