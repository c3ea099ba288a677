package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/transport/client"
)

// enter returns once the player sees their avatar.
func (s *server) enter(options client.Options) *client.Client {
	s.t.Helper()
	c, err := s.dial(options)
	must(s.t, err)
	until(s.t, c, "the avatar is there", func(r *client.Replica) bool { return r.Self() != nil })
	return c
}

func (s *server) awaitLog(text string) {
	s.t.Helper()
	eventually(s.t, "the log says "+text, func() bool { return strings.Contains(s.log.String(), text) })
}

func isClosedAs(err error, code client.Code) bool {
	closed, ok := errors.AsType[*client.CloseError](err)
	return ok && closed.Code == code
}

func TestDamagedFileStopsTheStartAndIsLeftAlone(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	s := sh.serve()
	ann := s.enter(client.Options{Guest: "ann"})
	s.interrupt()
	for name, remedy := range map[string]string{
		"store.db":        "restore the data folder from a backup",
		"login.secret":    "delete the file to get a new one",
		"certificate.pem": "delete",
	} {
		path := filepath.Join(sh.dir, "data", name)
		sound, err := os.ReadFile(path)
		must(t, err)
		cut := sound[:len(sound)/3]
		must(t, os.WriteFile(path, cut, 0o600))
		sh.fails(remedy, "serve")
		if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, cut) {
			t.Errorf("%s was changed: %v", name, err)
		}
		must(t, os.WriteFile(path, sound, 0o600))
	}
	sh.serve().enter(client.Options{Resume: ann.ResumeToken()})
}
