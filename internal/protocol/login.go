package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/world"
)

// capabilities are the server's. One may be used only with a client whose hello lists it too.
var capabilities = []string{QueueCapability, RestCapability, TransferCapability}

// SpacesCapability is listed by a client that follows its player from one space to another. A game that declares
// spaces lists it too, and needs it.
const SpacesCapability = "spaces"

// Hello is a client's first message. It has one of Token, Guest, Resume and Ticket.
type Hello struct {
	Version int    `json:"version"`
	Token   string `json:"token,omitempty"`
	Guest   string `json:"guest,omitempty"`
	Resume  string `json:"resume,omitempty"`
	Ticket  string `json:"ticket,omitempty"`
	// Capabilities are the client's, and WorldSHA256 is that of its last welcome.
	Capabilities []string `json:"capabilities,omitempty"`
	WorldSHA256  string   `json:"world_sha256,omitempty"`
}

// Welcome is the server's first message, and comes again when the world has gone back to a checkpoint, or the player
// has moved to another space.
type Welcome struct {
	Version     int        `json:"version"`
	Player      string     `json:"player"`
	Avatar      world.ID   `json:"avatar"`
	ResumeToken string     `json:"resume_token"`
	Tick        world.Tick `json:"tick"`
	// Space is empty if the game declares none. Instance is the key of an instance.
	Space    string `json:"space,omitempty"`
	Instance string `json:"instance,omitempty"`
	// Capabilities and WorldSHA256 are filled in by Parts.
	Capabilities []string `json:"capabilities,omitzero"`
	WorldSHA256  string   `json:"world_sha256,omitempty"`
	World        *World   `json:"world,omitempty"`

	// described has a client's last description of each space.
	described map[string]described
}

type described struct {
	hash  string
	world *World
}

// Message returns the hello as it is sent.
func (h *Hello) Message() []byte { return jsonMessage(HelloMessage, h) }

// Message returns the welcome whole, for a client without a connection.
func (w *Welcome) Message() []byte { return jsonMessage(WelcomeMessage, w) }

// Parts returns the welcome as it is sent, cut around the description, so that logins need not copy
// that. It is left out for a client that has the description with the hash known.
func (w *Welcome) Parts(known string) (head []byte, description string, tail []byte) {
	short := *w
	description, short.WorldSHA256 = w.World.Encoded()
	if short.Capabilities, short.World = capabilities, nil; w.Space != "" {
		short.Capabilities = append(slices.Clip(capabilities), SpacesCapability)
	}
	if head = short.Message(); short.WorldSHA256 == known {
		return head, "", nil
	}
	return append(head[:len(head)-1], `,"world":`...), description, []byte("}")
}

func jsonMessage(kind byte, v any) []byte {
	body, err := json.Marshal(v)
	if err != nil {
		panic(err) // these types hold only finite numbers, text and checked JSON
	}
	return append([]byte{kind}, body...)
}

// ReadHello decodes a client's first message.
func ReadHello(message []byte) (Hello, *Refusal) {
	var h Hello
	switch {
	case len(message) == 0 || message[0] != HelloMessage || json.Unmarshal(message[1:], &h) != nil:
		return h, Refuse(CodeProtocol, "the first message must be a hello")
	case h.Version < Version:
		return h, Refuse(CodeVersion, "the client speaks protocol %d and the server %d: update the client", h.Version, Version)
	case h.Version > Version:
		return h, Refuse(CodeVersion, "the client speaks protocol %d and the server %d: update the server", h.Version, Version)
	case !utf8.Valid(message[1:]): // which JSON would quietly turn into another name
		return h, Refuse(CodeProtocol, "the hello is not UTF-8")
	}
	return h, nil
}

// ReadWelcome decodes and checks the server's first message.
func ReadWelcome(message []byte) (*Welcome, error) { return ReadWelcomeAfter(message, nil) }

// ReadWelcomeAfter is ReadWelcome for a client that has had the welcome last. The new one shares the World
// of that or an earlier one, if it is the same.
func ReadWelcomeAfter(message []byte, last *Welcome) (*Welcome, error) {
	w := Welcome{described: map[string]described{}}
	if len(message) == 0 || message[0] != WelcomeMessage {
		return nil, errors.New("the server's first message is not a welcome")
	}
	if last != nil {
		maps.Copy(w.described, last.described)
		w.described[last.Space] = described{last.WorldSHA256, last.World}
	}
	err := json.Unmarshal(message[1:], &w)
	var known *World
	for _, space := range slices.Sorted(maps.Keys(w.described)) {
		if d := w.described[space]; d.hash != "" && d.hash == w.WorldSHA256 {
			known = d.world
		}
	}
	switch {
	case err != nil:
	case w.Version == Version && known != nil:
		w.World = known
	case w.Version != Version || w.World == nil || w.World.TickMicros <= 0:
		err = fmt.Errorf("it is not of protocol %d", Version)
	default:
		err = w.World.arrange()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the server's welcome: %w", err)
	}
	return &w, nil
}
