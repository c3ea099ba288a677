package config

import (
	"fmt"
	"strings"
	"testing"
)

// same takes an empty list for a missing one.
func same(a, b Config) bool { return fmt.Sprintf("%+v", a) == fmt.Sprintf("%+v", b) }

func TestPublicAddress(t *testing.T) {
	for _, test := range []struct{ listen, public, peer, want string }{
		{"10.0.0.1:7777", "", "10.1.0.1:7790", ""},
		{":7777", "", "", ""},
		{":7777", "", "10.1.0.1:7790", "10.1.0.1:0"},
		{"[::]:7777", "", "[fd00::1]:7790", "[fd00::1]:0"},
		{"0.0.0.0:7777", "play.example.com:443", "10.1.0.1:7790", "play.example.com:443"},
	} {
		c := Config{Server: Server{Listen: test.listen, PublicAddress: test.public}, Cluster: Cluster{Peer: test.peer}}
		if got := c.PublicAddress(); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestPublicAddressesAndOriginsAreChecked(t *testing.T) {
	for line, want := range map[string]string{
		`public_address = "play.example.com:7777"`:                   "",
		`public_address = "play.example.com"`:                        ":2: server.public_address",
		`public_address = "0.0.0.0:7777"`:                            ":2: server.public_address",
		`public_address = "play.example.com:0"`:                      ":2: server.public_address",
		`origins = ["*", "https://A.example/", "http://[::1]:8080"]`: "",
		`origins = ["play.example.com"]`:                             ":2: server.origins[0]",
		`origins = ["*", "https://example.com/game"]`:                ":2: server.origins[1]",
		`origins = ["https://*.example.com"]`:                        ":2: server.origins[0]",
	} {
		_, err := Load(Sources{File: file(t, "[server]\n"+line)}, nil)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
