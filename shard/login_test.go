package shard_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

const secret = "a secret of at least thirty-two bytes"

// mint does what a game's login service does.
func mint(t *testing.T, key, audience, name string, lifetime time.Duration) string {
	claims := jwt.MapClaims{"sub": name, "aud": audience, "exp": time.Now().Add(lifetime).Unix()}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(key))
	must(t, err)
	return token
}

func TestLoginTokens(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.World.Name, cfg.Login.Secret = "avalon", secret
	s := start(t, cfg)
	refused := []struct{ token, reason string }{
		{mint(t, secret, "avalon", "ann", -time.Minute), "expired"},
		{mint(t, secret, "lyonesse", "ann", time.Hour), "not made for this world"},
		{mint(t, strings.ToUpper(secret), "avalon", "ann", time.Hour), "signature"},
		{"not-a-token", "malformed"},
		{"", "no token"},
	}
	valid := mint(t, secret, "avalon", "ann", time.Hour)
	ann := s.login(client.Options{Token: valid})
	if ann.id != region.PlayerID("ann") {
		t.Errorf("the token for ann gave the avatar %s", ann.id)
	}
	for _, bad := range refused {
		if s.refuses(client.Options{Token: bad.token}, client.CodeDenied, bad.reason) {
			t.Errorf("a client is told to retry after %q", bad.reason)
		}
	}
	if n := s.Refusals("denied"); n != float64(len(refused)) {
		t.Errorf("counted %v refusals, want %d", n, len(refused))
	}
	ann.count(1, 1)
	for _, private := range []string{secret, valid, ann.ResumeToken(), refused[0].token} {
		if lines := s.Log.With(private); len(lines) > 0 {
			t.Errorf("a secret is in the log: %q", lines)
		}
	}
}

func TestGuestsOfAServerWithALoginService(t *testing.T) {
	t.Parallel()
	for setting, admitted := range map[string]bool{"loopback": false, "always": true, "never": false} {
		t.Run(setting, func(t *testing.T) {
			cfg := settings(t)
			cfg.Login.Guests, cfg.Login.Secret = setting, secret
			s := start(t, cfg)
			if s.Status().Guests != admitted {
				t.Errorf("the status has guests = %t", !admitted)
			}
			if admitted {
				s.guest("Åsa the bold: *")
				s.refuses(client.Options{Guest: "ann\x1b[2J"}, client.CodeDenied, "control character")
			} else {
				s.refuses(client.Options{Guest: "ann"}, client.CodeDenied, "log in with a token")
			}
			s.resume(s.login(client.Options{Token: mint(t, secret, cfg.World.Name, "bob", time.Hour)}))
		})
	}
}

func TestFullServerKeepsItsPlayersPlaces(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Server.MaxPlayers = 2
	s := start(t, cfg)
	ann, bob := s.guest("ann"), s.guest("bob")
	if !s.refuses(client.Options{Guest: "cat"}, client.CodeFull, "full") {
		t.Error("a client is told not to retry a full server")
	}
	ann.Close()
	s.awaitPlayers(2, 1)
	s.refuses(client.Options{Guest: "cat"}, client.CodeFull, "full")
	s.resume(ann)

	bob.logout()
	eventually(t, "the free place is given out", func() bool {
		_, err := s.dial(client.Options{Guest: "cat"})
		return err == nil
	})
	s.awaitPlayers(2, 2)
}

func TestClientsThatHangUpAreNoProtocolErrors(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	const players = 20
	for n := range players {
		s.guest(fmt.Sprint("guest", n)).Close()
	}
	s.awaitPlayers(players, 0)
	if n := s.Refusals("protocol"); n > 0 {
		t.Errorf("counted %v protocol errors: %q", n, s.Log.With("closing a connection"))
	}
}
