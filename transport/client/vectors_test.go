package client_test

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/transport/client"
)

// These check what only this package can see. The tests of internal/protocol hold the client to the other vectors.

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.DecodeString(string(text))
	return err
}

func readVectors(t *testing.T, into any) {
	t.Helper()
	text, err := os.ReadFile("../../docs/vectors.json")
	must(t, err)
	must(t, json.Unmarshal(text, into))
}

func TestRestBlocksAreReadAsTheVectorsSay(t *testing.T) {
	var vectors struct {
		Sessions []struct {
			Welcome struct{ Hex hexBytes }
			Steps   []struct {
				Name, From, Via string
				Hex             hexBytes
				Means           struct{ Rest int }
			}
		}
	}
	readVectors(t, &vectors)
	blocks := 0
	for _, session := range vectors.Sessions {
		c, err := local.NewClient(session.Welcome.Hex, client.Handlers{})
		must(t, err)
		for _, step := range session.Steps {
			if step.From != "server" {
				continue
			}
			if must(t, feed(c, packet{step.Via == "stream", step.Hex})); c.RestTicks() != step.Means.Rest {
				t.Errorf("%s: the rest is of %d ticks, want %d", step.Name, c.RestTicks(), step.Means.Rest)
			}
			blocks += min(step.Means.Rest, 1)
		}
	}
	if blocks == 0 {
		t.Error("the vectors have no rest block")
	}
}

func TestASwitchLeavesTheUnreadInputsToBeSentAgain(t *testing.T) {
	var vectors struct {
		Transfer struct {
			Switch struct {
				Hex   hexBytes
				Means struct{ Count, Read int }
			}
		}
	}
	readVectors(t, &vectors)
	f, want := newForger(t), vectors.Transfer.Switch.Means
	for range 310 {
		must(t, f.Send("buy", map[string]int{"Item": 1}))
	}
	f.Flush(time.Time{}, func([]byte) {}, func([]byte) {})
	count, read, err := f.TakeSwitch(vectors.Transfer.Switch.Hex)
	if must(t, err); count != want.Count || read != want.Read {
		t.Errorf("%d inputs count as taken and %d as read, want %+v", count, read, want)
	}
}
