package token

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/golang-jwt/jwt/v5"
)

// claims are those that the server reads.
type claims struct {
	jwt.RegisteredClaims
	Bot bool `json:"worldmesh_bot,omitempty"`
}

var claimNames = []string{"sub", "aud", "exp", "nbf", "worldmesh_bot"}

// ambiguity names a claim that is given twice, or in another case.
type ambiguity string

func (a ambiguity) Error() string {
	return fmt.Sprintf("it must spell the claim %s in lower case, and have it only once", string(a))
}

// UnmarshalJSON refuses what encoding/json would let through: it matches keys in any case and takes
// the last, so a claim "Sub" that a player can set would replace the login service's "sub".
func (c *claims) UnmarshalJSON(data []byte) error {
	type plain claims
	if err := json.Unmarshal(data, (*plain)(c)); err != nil {
		return err
	}
	decoder, seen := json.NewDecoder(bytes.NewReader(data)), map[string]bool{}
	_, _ = decoder.Token() // the text is valid, so no step can fail
	for decoder.More() {
		next, _ := decoder.Token()
		key, _ := next.(string)
		for _, name := range claimNames {
			if strings.EqualFold(key, name) && (key != name || seen[name]) {
				return ambiguity(name)
			}
		}
		seen[key] = true
		_ = decoder.Decode(new(json.RawMessage))
	}
	return nil
}
