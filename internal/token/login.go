// Package token makes and checks the two credentials of a player: the login
// token that a game's login service signs, and the resume token with which a
// dropped client returns to its session. Any goroutine may call any function,
// and no error repeats a token or a secret.
package token

import (
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// leeway allows for the login service's clock differing from ours.
	leeway = 5 * time.Second
	// maxLoginBytes leaves room for claims of the login service's own.
	maxLoginBytes = 8192
)

// The reasons for which a token is refused.
var (
	ErrExpired   = errors.New("the login token has expired; get a new one")
	ErrEarly     = errors.New("the login token is not valid yet; check the clocks of the login service and the server")
	ErrForeign   = errors.New("the login token was not made for this world")
	ErrUnsigned  = errors.New("the login token is not signed with HS256; sign it with the world's secret")
	ErrMalformed = errors.New("the token is malformed")
)

// Mint returns a JWT, signed with HS256, that lets the named player log in to
// the world called audience for the next ttl.
func Mint(secret []byte, audience, name string, ttl time.Duration) (string, error) {
	if err := checkIssuer(secret, audience); err != nil {
		return "", err
	}
	if err := CheckName(name); err != nil {
		return "", err
	}
	if ttl <= 0 {
		return "", fmt.Errorf("a token that lasts %v could never be used; give a lifetime such as 1h", ttl)
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
		Subject:   name,
		Audience:  jwt.ClaimStrings{audience},
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(ttl)),
	}).SignedString(secret)
}

// Verify returns the player that a login token names. A refusal wraps one of
// this package's errors. A token can be used any number of times until it expires.
func Verify(secret []byte, audience, token string) (name string, err error) {
	if err := checkIssuer(secret, audience); err != nil {
		return "", err
	}
	if len(token) > maxLoginBytes {
		return "", fmt.Errorf("%w: it must be at most %d bytes", ErrMalformed, maxLoginBytes)
	}
	key := func(t *jwt.Token) (any, error) {
		if t.Method != jwt.SigningMethodHS256 || token[len(token)-1] == '.' {
			return nil, ErrUnsigned
		}
		return secret, nil
	}
	var claims jwt.RegisteredClaims
	_, err = jwt.ParseWithClaims(token, &claims, key,
		jwt.WithAudience(audience), jwt.WithExpirationRequired(), jwt.WithLeeway(leeway), jwt.WithStrictDecoding())
	if err != nil {
		return "", refusal(err)
	}
	if err := CheckName(claims.Subject); err != nil {
		return "", fmt.Errorf("%w: in its sub claim, %w", ErrMalformed, err)
	}
	return claims.Subject, nil
}

// refusal replaces the library's error, which can quote parts of the token.
func refusal(err error) error {
	switch {
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return ErrUnsigned
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return fmt.Errorf("%w: its signature does not match; sign it with this world's secret", ErrForeign)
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
