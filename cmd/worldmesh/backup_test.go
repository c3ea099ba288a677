//go:build unix

package main

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/node/outbox"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/transport/client"
)

const ballast = 6000

// addBallast stores more characters than sockets buffer, so that a backup which nobody reads stands still
// before it has come to the traders, or to most of them.
func addBallast(t *testing.T, folder, redisURL string) {
	db, err := backend.Open(bounded(t), backend.Options{Folder: folder, Redis: redisURL, Prefix: "worldmesh:", AllowUnsafeRedis: true, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer func() { must(t, db.Close()) }()
	writes := make([]store.Write, ballast)
	for i := range writes {
		writes[i] = store.Write{Lease: store.Lease{Name: fmt.Sprintf("ballast%05d", i), Fence: 1}, Data: make([]byte, 4000)}
		_, _ = rand.Read(writes[i].Data)
	}
	_, err = db.Save(bounded(t), writes)
	must(t, err)
}

// backUpSlowly takes a backup, and has the players trade and log out while it is half read.
func (m *market) backUpSlowly(through *server, data string, servers ...*server) (path string) {
	t, trade := m.t, m.trade(servers...)
	defer trade.stop()
	trade.awaitMore(marketPlayers, marketPlayers)
	path = filepath.Join(t.TempDir(), "world.backup")
	file, err := os.Create(path)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	admin := adminapi.NewClient(through.Admin, "").WithData(filepath.Join(m.shell.dir, data))
	defer admin.Close()
	must(t, admin.Backup(t.Context(), func(stream io.Reader) error {
		trade.awaitMore(2*marketPlayers, 2*marketPlayers)
		_, err := io.Copy(file, stream)
		return err
	}))
	return path
}

// wantRestored counts the items of a backup in a new store.
func (m *market) wantRestored(path, redisURL string) {
	m.shell = newShell(m.t, "WORLDMESH_STORE_REDIS="+redisURL)
	must(m.t, os.WriteFile(filepath.Join(m.shell.dir, "market.toml"), []byte(marketConfig), 0o600))
	var restored struct{ Characters int }
	must(m.t, json.Unmarshal([]byte(m.shell.succeeds("restore", path, "--json")), &restored))
	if restored.Characters <= ballast+1 || restored.Characters > ballast+1+marketPlayers {
		m.t.Errorf("%d characters are restored", restored.Characters)
	}
	m.start()
	must(m.t, m.judge(m.locate("hunter")))
}

func TestBackupOfAFolderInPlayHasEachItemOnceInRedis(t *testing.T) {
	t.Parallel()
	m := newMarket(t, "")
	m.server.interrupt()
	addBallast(t, filepath.Join(m.shell.dir, "data"), "")
	m.start()
	path := m.backUpSlowly(m.server, "data", m.server)
	m.server.kill()
	m.wantRestored(path, redistest.Start(t, "--appendonly", "yes").URL)
}

func TestBackupOfAClusterInPlayHasEachItemOnceInAFolder(t *testing.T) {
	redisURL := redistest.Start(t, "--appendonly", "yes").URL
	f := newFleet(t, redisURL, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=20s")
	f.server.awaitNodes(3)
	addBallast(t, "", redisURL)
	path := f.backUpSlowly(f.nodes[1], "data1", f.nodes...)

	admin := adminapi.NewClient(f.nodes[0].Admin, "").WithData(filepath.Join(f.shell.dir, "data"))
	defer admin.Close()
	must(t, admin.Backup(t.Context(), func(stream io.Reader) error {
		f.nodes[2].interrupt()
		if data, err := io.ReadAll(stream); err != nil || !strings.HasSuffix(string(data), "left the cluster during the backup: take it again") {
			t.Errorf("a backup during which a node left was not broken off: %v", err)
		}
		return nil
	}))
	f.nodes[0].kill()
	f.nodes[1].kill()
	f.wantRestored(path, "")
}

func callSalts(t *testing.T, folder string) string {
	db, err := backend.Open(bounded(t), backend.Options{Folder: folder})
	must(t, err)
	values, err := db.ReadEntries(bounded(t), outbox.SaltsEntry)
	must(t, errors.Join(err, db.Close()))
	return string(values[0])
}

func TestBackupAndRestoreLoseNothingToASlip(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	in := func(name string) string { return filepath.Join(sh.dir, name) }
	s := sh.serve()
	token := strings.TrimSpace(sh.succeeds("token", "ann"))
	s.enter(client.Options{Token: token})
	var taken, restored struct{ Tick, Characters, Bytes int64 }
	must(t, json.Unmarshal([]byte(sh.succeeds("backup", "world.backup", "--admin", s.Admin, "--json")), &taken))
	whole, err := os.ReadFile(in("world.backup"))
	if must(t, err); taken.Characters != 1 || taken.Tick == 0 || taken.Bytes != int64(len(whole)) {
		t.Errorf("got %+v for a file of %d bytes", taken, len(whole))
	}
	sh.fails("is not a backup", "backup", "data/store.db", "--admin", s.Admin)
	sh.fails("admin token", "backup", "world.backup", "--admin", s.Admin, "--admin-token", "wrong")
	request, err := http.NewRequestWithContext(bounded(t), http.MethodPost, "http://"+s.Admin+adminapi.PathBackup, nil)
	must(t, err)
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}).Do(request)
	must(t, err)
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	if must(t, response.Body.Close()); response.StatusCode != http.StatusUnauthorized {
		t.Errorf("without the token, the server gave %.40q", line)
	}
	sh.fails("running server", "restore", "world.backup", "--replace")
	s.interrupt()
	sh.fails("no server is running", "backup", "world.backup", "--admin", s.Admin)
	if left, _ := filepath.Glob(in("world.backup*")); len(left) != 1 {
		t.Errorf("the failed backups have left %q", left)
	}

	must(t, os.WriteFile(in("cut.backup"), whole[:len(whole)-1], 0o600))
	sh.fails("nothing has been written", "restore", "cut.backup", "--data", "other")
	if _, err := os.Stat(in("other")); err == nil {
		t.Error("a cut backup has made a folder")
	}
	sh.fails("--replace", "restore", "world.backup")
	for _, flags := range [][]string{{"--replace"}, {"--data", "other"}} {
		must(t, json.Unmarshal([]byte(sh.succeeds(append([]string{"restore", "world.backup", "--json"}, flags...)...)), &restored))
		if restored != taken {
			t.Errorf("took %+v, and restored %+v", taken, restored)
		}
	}
	for _, folder := range []string{"data", "other"} {
		s = sh.serve("--data", folder)
		s.enter(client.Options{Token: token})
		s.interrupt()
	}
	if first := callSalts(t, in("data")); first == "" || first == callSalts(t, in("other")) {
		t.Error("two worlds from one backup would give their calls the same keys")
	}
}
