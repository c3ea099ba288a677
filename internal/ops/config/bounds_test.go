package config

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestAShortAdminTokenIsRefused(t *testing.T) {
	for _, token := range []string{"x", "fifteen-letters", "x" + strings.Repeat(" ", 20), " "} {
		_, err := Load(Sources{File: file(t, "admin.token = '"+token+"'")}, nil)
		wantError(t, err, "w.toml:1: admin.token: is too short")
	}
}

// The server adds to these keys and multiplies them, so each needs a bound, a new one too.
func TestNoCountOrTimeCanOverflow(t *testing.T) {
	all, err := sections(new(Default()), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range scalars(all) {
		if !s.value.CanInt() {
			continue
		}
		largest := fmt.Sprint(int64(math.MaxInt64))
		if s.isDuration() {
			largest += "ns"
		}
		if _, err := Load(Sources{Overrides: []Override{{s.key, largest, "--set"}}}, nil); err == nil || !strings.Contains(err.Error(), "out of range") {
			t.Errorf("%s at the largest integer: got %v", s.key, err)
		}
	}
}

func TestPlayersAreNotToldAPrivatePeerAddress(t *testing.T) {
	load := func(listen, public, peer string) error {
		_, err := Load(Sources{Env: []string{
			"WORLDMESH_STORE_REDIS=redis://host", "WORLDMESH_CLUSTER_SECRET=" + strings.Repeat("s", minSecretBytes),
			"WORLDMESH_SERVER_LISTEN=" + listen, "WORLDMESH_SERVER_PUBLIC_ADDRESS=" + public, "WORLDMESH_CLUSTER_PEER=" + peer,
		}}, nil)
		return err
	}
	for _, host := range []string{"10.0.0.1", "192.168.1.1", "100.64.0.1", "169.254.0.1", "127.0.0.1", "[fd00::1]", "[::ffff:10.0.0.1]", "node1.internal"} {
		for _, wildcard := range []string{":7777", "0.0.0.0:7777", "[::]:7777"} {
			wantError(t, load(wildcard, "", host+":7790"), "WORLDMESH_CLUSTER_PEER: server.public_address: is needed")
		}
	}
	for _, fine := range [][3]string{
		{":7777", "", "203.0.113.1:7790"}, {":7777", "play.example.com:7777", "10.0.0.1:7790"}, {"10.0.0.1:7777", "", "10.0.0.1:7790"}, {":7777", "", ""},
	} {
		if err := load(fine[0], fine[1], fine[2]); err != nil {
			t.Errorf("%q: %v", fine, err)
		}
	}
}
