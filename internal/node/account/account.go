// Package account records who has each name and each id, for good.
//
// An avatar's id is a hash of its player's name, and anyone can compute a name for a given hash. So
// an id belongs to whoever had it first, and a later name with the same hash gets another.
package account

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Proof is how a player has shown who they are.
type Proof string

// The proofs. Unknown is that of a character which is older than its account, and None that of a
// name whose character has been deleted.
const (
	None    Proof = "none"
	Unknown Proof = "unknown"
	Guest   Proof = "guest"
	Bot     Proof = "bot"
	Token   Proof = "token"
)

// Account is a player's lasting identity. It is a plain value.
type Account struct {
	// Name is spelled as the character is stored.
	Name string   `json:"name"`
	ID   ident.ID `json:"id"`
	// Proof is the strongest that a player of the character has given.
	Proof Proof `json:"proof"`
}

// Admits reports whether someone with that proof may play the account's character. A server that
// has a login service must assume that an Unknown player came through it.
func (a Account) Admits(proof Proof, loginService bool) bool {
	return proof == Token || a.Proof == None || proof == a.Proof || proof == Guest && a.Proof == Unknown && !loginService
}

// nameKey is escaped, so that a name is no separator, glob or control character in a key.
func nameKey(name string) string { return "account:" + url.QueryEscape(name) }

func (a Account) under(name string) store.Entry {
	text, _ := json.Marshal(a) // it holds only text
	return store.Entry{Key: nameKey(name), Value: envelope.Seal(text)}
}

func (a Account) idEntry() store.Entry {
	return store.Entry{Key: "id:" + a.ID.String(), Value: []byte(a.Name)}
}

func decode(value []byte) (a Account, err error) {
	text, err := envelope.Unseal(value)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	if err != nil {
		return a, fmt.Errorf("its account: %w: %w", store.ErrUnreadable, err)
	}
	return a, nil
}
