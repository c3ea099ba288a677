// Package token makes and checks the two credentials of a player: the login
// token that a game's login service signs, and the resume token with which a
// dropped client returns to its session. Any goroutine may call any function,
// and no error repeats a token or a secret.
package token

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// leeway allows for the login service's clock differing from ours.
	leeway = 5 * time.Second
	// maxLoginBytes leaves room for claims of the login service's own.
	maxLoginBytes = 8192
	// maxLifetime is the ceiling on a token's life, since a leaked token cannot be revoked.
	maxLifetime = 366 * 24 * time.Hour
)

// The reasons for which a token is refused.
var (
	ErrExpired   = errors.New("the login token has expired; get a new one")
	ErrEarly     = errors.New("the login token is not valid yet; check the clocks of the login service and the server")
	ErrForeign   = errors.New("the login token was not made for this world")
	ErrUnsigned  = errors.New("the login token is not signed with HS256; sign it with the world's secret")
	ErrTooLong   = errors.New("the login token lasts more than a year; give exp in seconds, not milliseconds, and keep it short")
	ErrMalformed = errors.New("the token is malformed")
	ErrNotABot   = errors.New("that character is a real player's, and the token is a bot's")
)

// Login is what a login token proves. It is a plain value.
type Login struct {
	Name string
	Bot  bool
	// Claims are all that the token has, with numbers as json.Number.
	Claims map[string]any
}

// Mint returns a JWT, signed with HS256, that lets the named player log in to
// the world called audience for the next ttl.
func Mint(secret []byte, audience, name string, ttl time.Duration) (string, error) {
	return mint(secret, audience, Login{Name: name}, ttl)
}

// MintBot is Mint for a bot, which gets no character but a new one or a bot's.
func MintBot(secret []byte, audience, name string, ttl time.Duration) (string, error) {
	return mint(secret, audience, Login{Name: name, Bot: true}, ttl)
}

func mint(secret []byte, audience string, login Login, ttl time.Duration) (string, error) {
	if err := checkIssuer(secret, audience); err != nil {
		return "", err
	}
	if err := CheckName(login.Name); err != nil {
		return "", err
	}
	if ttl <= 0 {
		return "", fmt.Errorf("a token that lasts %v could never be used; give a lifetime such as 1h", ttl)
	}
	if ttl > maxLifetime {
		return "", fmt.Errorf("a token may last a year at most, not %v; give a lifetime such as 1h", ttl)
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, &claims{Bot: login.Bot, RegisteredClaims: jwt.RegisteredClaims{
		Subject:   login.Name,
		Audience:  jwt.ClaimStrings{audience},
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(ttl)),
	}}).SignedString(secret)
}

// Verifier checks login tokens. It is a plain value.
type Verifier struct {
	// Secret signs the tokens that use HS256, and Audience is what those must name.
	Secret   []byte
	Audience string
	// Keys, unless nil, are those of a service whose tokens are accepted too.
	Keys *Keys
}

// Verify returns the player that a login token names. It may wait for the identity service. A refusal
// wraps one of this package's errors. A token can be used any number of times until it expires.
func (v Verifier) Verify(ctx context.Context, token string) (Login, error) {
	if err := checkIssuer(v.Secret, v.Audience); err != nil {
		return Login{}, err
	}
	if len(token) > maxLoginBytes {
		return Login{}, fmt.Errorf("%w: it must be at most %d bytes", ErrMalformed, maxLoginBytes)
	}
	// The algorithm picks the issuer, so that a public key can never serve as a secret.
	issuer, remedy := IdentityService{Audience: v.Audience, NameClaim: "sub"}, "sign it with this world's secret"
	key := func(t *jwt.Token) (any, error) {
		switch _, symmetric := t.Method.(*jwt.SigningMethodHMAC); {
		case token[len(token)-1] == '.':
		case t.Method == jwt.SigningMethodHS256:
			return v.Secret, nil
		case v.Keys != nil && !symmetric && t.Method != jwt.SigningMethodNone:
			issuer, remedy = v.Keys.service, "get one from this world's identity service"
			return v.Keys.find(ctx, t)
		}
		return nil, ErrUnsigned
	}
	var stated claims
	parsed, err := jwt.ParseWithClaims(token, &stated, key, jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())
	if errors.Is(err, jwt.ErrTokenSignatureInvalid) {
		return Login{}, fmt.Errorf("%w: its signature does not match; %s", ErrForeign, remedy)
	} else if err == nil {
		err = jwt.NewValidator(
			jwt.WithAudience(issuer.Audience), jwt.WithIssuer(issuer.Issuer), jwt.WithExpirationRequired(), jwt.WithLeeway(leeway),
		).Validate(&stated)
	}
	if err != nil {
		return Login{}, refusal(err)
	}
	if _, critical := parsed.Header["crit"]; critical { // RFC 7515, 4.1.11
		return Login{}, fmt.Errorf("%w: its header has crit, and this server knows no extensions; leave it out", ErrMalformed)
	}
	if time.Until(stated.ExpiresAt.Time) > maxLifetime+leeway {
		return Login{}, ErrTooLong
	}
	name, _ := stated.all[issuer.NameClaim].(string)
	if err := CheckName(name); err != nil {
		return Login{}, fmt.Errorf("%w: in its %s claim, %w", ErrMalformed, issuer.NameClaim, err)
	}
	return Login{Name: name, Bot: stated.Bot, Claims: stated.all}, nil
}

// refusal replaces the library's error, which can quote parts of the token.
func refusal(err error) error {
	if claim, ambiguous := errors.AsType[ambiguity](err); ambiguous {
		return fmt.Errorf("%w: %w", ErrMalformed, claim)
	}
	switch {
	case errors.Is(err, ErrNoKeys):
		return ErrNoKeys
	case errors.Is(err, errUnknownKey):
		return errUnknownKey
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return ErrUnsigned
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		return fmt.Errorf("%w: its iss claim is not login.issuer; get one from this world's identity service", ErrForeign)
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		return fmt.Errorf("%w: its aud claim names another; set it to this world's name", ErrForeign)
	case errors.Is(err, jwt.ErrTokenExpired):
		return ErrExpired
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return ErrEarly
	}
	return fmt.Errorf("%w: a login token is a JWT with the claims sub, aud and exp", ErrMalformed)
}

func checkIssuer(secret []byte, audience string) error {
	if audience == "" {
		return errors.New("login tokens are made for one world; give the world a name")
	}
	return checkSecret(secret)
}

// claims are those that the server reads.
type claims struct {
	jwt.RegisteredClaims
	Bot bool `json:"worldmesh_bot,omitempty"`
	all map[string]any
}

var claimNames = []string{"sub", "aud", "iss", "exp", "nbf", "worldmesh_bot"}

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
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	c.all = map[string]any{}
	_, _ = decoder.Token() // the text is valid, so no step can fail
	for decoder.More() {
		next, _ := decoder.Token()
		key, _ := next.(string)
		for _, name := range claimNames {
			if _, seen := c.all[name]; strings.EqualFold(key, name) && (key != name || seen) {
				return ambiguity(name)
			}
		}
		var value any
		_ = decoder.Decode(&value)
		c.all[key] = value
	}
	return nil
}
