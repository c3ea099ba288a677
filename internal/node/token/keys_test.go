package token

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keyServer is an identity service on loopback. It is down while it has no keys.
type keyServer struct {
	*httptest.Server
	set     atomic.Pointer[jwkset.JWKSMarshal]
	fetches atomic.Int64
}

func startKeyServer(t *testing.T, keys map[string]any) (*keyServer, Verifier) {
	s := &keyServer{}
	s.publish(keys)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.fetches.Add(1)
		if set := s.set.Load(); len(set.Keys) == 0 {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			_ = json.NewEncoder(w).Encode(set)
		}
	}))
	t.Cleanup(s.Close)
	service := IdentityService{URL: s.URL, Audience: "client-7", Issuer: "studio", NameClaim: "character"}
	return s, Verifier{testSecret, "world", must(FetchKeys(t.Context(), service, slog.New(slog.DiscardHandler)))}
}

func (s *keyServer) publish(keys map[string]any) {
	var set jwkset.JWKSMarshal
	for id, key := range keys {
		options := jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: id}, Marshal: jwkset.JWKMarshalOptions{Private: true}}
		if signer, ok := key.(crypto.Signer); ok {
			key = signer.Public()
		}
		if id == "for encryption" {
			options.Metadata.USE = jwkset.UseEnc
		}
		set.Keys = append(set.Keys, must(jwkset.NewJWKFromKey(key, options)).Marshal())
	}
	s.set.Store(&set)
}

func issue(method jwt.SigningMethod, id string, key any, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": "u-1", "character": "ann", "aud": "client-7", "iss": "studio", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	token := jwt.NewWithClaims(method, claims)
	if id != "" {
		token.Header["kid"] = id
	}
	return must(token.SignedString(key))
}

func newEdKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func TestOnlyWhatTheIdentityServiceSignedForThisWorldGetsIn(t *testing.T) {
	ed, encrypting, shared := newEdKey(), newEdKey(), []byte("a symmetric key that the service has published")
	ec, rs := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(rsa.GenerateKey(rand.Reader, 2048))
	_, v := startKeyServer(t, map[string]any{"ed": ed, "ec": ec, "rs": rs, "shared": shared, "for encryption": encrypting})
	edDSA, forWorld := jwt.SigningMethodEdDSA, jwt.MapClaims{"aud": "world"}
	for what, c := range map[string]struct {
		token string
		want  error
	}{
		"EdDSA":                      {issue(edDSA, "ed", ed, nil), nil},
		"ES256":                      {issue(jwt.SigningMethodES256, "ec", ec, nil), nil},
		"RS256":                      {issue(jwt.SigningMethodRS256, "rs", rs, nil), nil},
		"no key id":                  {issue(edDSA, "", ed, nil), nil},
		"the world's own":            {must(Mint(testSecret, "world", "ann", time.Hour)), nil},
		"another key":                {issue(edDSA, "ed", newEdKey(), nil), ErrForeign},
		"another key and no id":      {issue(edDSA, "", newEdKey(), nil), ErrForeign},
		"a key of another type":      {issue(edDSA, "rs", ed, nil), ErrForeign},
		"a key for encryption":       {issue(edDSA, "for encryption", encrypting, nil), ErrForeign},
		"the public key as a secret": {issue(jwt.SigningMethodHS256, "ed", []byte(ed[32:]), forWorld), ErrForeign},
		"a published secret":         {issue(jwt.SigningMethodHS256, "shared", shared, forWorld), ErrForeign},
		"a published secret, HS384":  {issue(jwt.SigningMethodHS384, "shared", shared, nil), ErrUnsigned},
		"unsigned":                   {issue(jwt.SigningMethodNone, "ed", jwt.UnsafeAllowNoneSignatureType, nil), ErrUnsigned},
		"another application":        {issue(edDSA, "ed", ed, forWorld), ErrForeign},
		"another issuer":             {issue(edDSA, "ed", ed, jwt.MapClaims{"iss": "other"}), ErrForeign},
		"no issuer":                  {issue(edDSA, "ed", ed, jwt.MapClaims{"iss": nil}), ErrMalformed},
		"expired":                    {issue(edDSA, "ed", ed, jwt.MapClaims{"exp": 1000}), ErrExpired},
		"no name":                    {issue(edDSA, "ed", ed, jwt.MapClaims{"character": 7}), ErrMalformed},
	} {
		if login, err := v.Verify(t.Context(), c.token); !errors.Is(err, c.want) || (login.Name == "ann") != (c.want == nil) {
			t.Errorf("%s: got %q and %v, want %v", what, login.Name, err, c.want)
		}
	}
	login := must(v.Verify(t.Context(), issue(edDSA, "ed", ed, jwt.MapClaims{"account": uint64(1<<63 + 1)})))
	if got := login.Claims["account"]; got != json.Number("9223372036854775809") {
		t.Errorf("a large number in a claim became %v", got)
	}
}

func TestKeysAreFollowedThroughAnOutageAndARotation(t *testing.T) {
	first, second := newEdKey(), newEdKey()
	s, v := startKeyServer(t, nil)
	expect := func(when, id string, key ed25519.PrivateKey, want error) {
		t.Helper()
		if _, err := v.Verify(t.Context(), issue(jwt.SigningMethodEdDSA, id, key, nil)); !errors.Is(err, want) {
			t.Fatalf("%s: got %v, want %v", when, err, want)
		}
	}
	expect("down since the start", "first", first, ErrNoKeys)
	s.publish(map[string]any{"first": first})
	expect("back", "first", first, nil)
	s.publish(nil)
	before := s.fetches.Load()
	if expect("down again", "first", first, nil); s.fetches.Load() != before {
		t.Error("a key that is known was fetched again")
	}
	s.publish(map[string]any{"second": second})
	expect("with a new key", "second", second, nil)
	expect("with a withdrawn key", "first", first, ErrForeign)
}
