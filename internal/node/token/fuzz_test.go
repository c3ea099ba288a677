package token

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
)

// FuzzVerify signs what it is given, as a careless login service would, and so reaches the claims.
func FuzzVerify(f *testing.F) {
	const header = `{"alg":"HS256","typ":"JWT"}`
	f.Add(header, `{"sub":"ann","aud":"world","exp":99999999999}`)
	f.Add(header, `{"sub":"a\nb","aud":["other","world"],"exp":1e300,"nbf":-1.5}`)
	f.Add(`{"alg":"none"}`, `{"sub":7}`)
	f.Add("a.b.", "")
	key, encode := []byte(strings.Repeat("k", minSecretBytes)), new(jwt.Token).EncodeSegment
	reasons := []error{ErrExpired, ErrEarly, ErrForeign, ErrUnsigned, ErrTooLong, ErrMalformed}
	f.Fuzz(func(t *testing.T, header, claims string) {
		unsigned := encode([]byte(header)) + "." + encode([]byte(claims))
		signature, err := jwt.SigningMethodHS256.Sign(unsigned, key)
		if err != nil {
			t.Fatal(err)
		}
		for text, signed := range map[string]bool{header: false, unsigned + ".": false, unsigned + "." + encode(signature): true} {
			login, err := verify(t, key, text)
			if err == nil && (!signed || CheckName(login.Name) != nil) {
				t.Errorf("%q logs in as %q", text, login.Name)
			} else if err != nil && !slices.ContainsFunc(reasons, func(reason error) bool { return errors.Is(err, reason) }) {
				t.Errorf("%q is refused without a reason: %v", text, err)
			}
		}
	})
}
