package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/transport/client"
)

type replayed struct {
	Hash                 string
	Ticks, Joins, Inputs int
	Matches              bool
	CutShort             bool        `json:"cut_short"`
	FirstTick            client.Tick `json:"first_tick"`
	LastTick             client.Tick `json:"last_tick"`
	Differing            client.Tick `json:"first_differing_tick"`
}

func (sh *shell) replay(args ...string) (r replayed) {
	sh.t.Helper()
	must(sh.t, json.Unmarshal([]byte(sh.succeeds(append([]string{"replay", "--json"}, args...)...)), &r))
	if !r.Matches {
		sh.t.Fatalf("replay %q: %+v", args, r)
	}
	return r
}

// unpackRecording returns the content of each block that has any.
func unpackRecording(t testing.TB, data []byte) (contents [][]byte) {
	unpacker, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	must(t, err)
	for data = data[8:]; len(data) > 26; {
		end := 26 + binary.LittleEndian.Uint32(data[10:])
		content, err := unpacker.DecodeAll(bytes.TrimPrefix(data[26:end], append([]byte("WMCP"), checkpoint.Format)), nil)
		must(t, err)
		contents, data = append(contents, content), data[end:]
	}
	return contents
}

// withHeader returns a recording whose header has text replaced.
func withHeader(t testing.TB, data []byte, old, text string) []byte {
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	must(t, err)
	le, body := binary.LittleEndian, packer.EncodeAll(bytes.Replace(unpackRecording(t, data)[0], []byte(old), []byte(text), 1), nil)
	file := le.AppendUint64(le.AppendUint32(bytes.Clone(data[:18]), uint32(len(body))), xxhash.Sum64(body))
	file = append(le.AppendUint32(file, uint32(xxhash.Sum64(file[8:]))), body...)
	return append(file, data[34+le.Uint32(data[18:]):]...)
}

// splitAndMerge changes the layout twice, in the region that has the most players.
func splitAndMerge(t *testing.T, admin *adminapi.Client) {
	regions, err := admin.Regions(bounded(t))
	must(t, err)
	busiest := slices.MaxFunc(regions, func(a, b adminapi.Region) int { return a.Players - b.Players })
	outcome, err := admin.Order(bounded(t), adminapi.PathSplit, adminapi.Order{Region: &busiest.ID})
	must(t, err)
	parts := outcome.Change.Steps[0].Regions
	_, err = admin.Order(bounded(t), adminapi.PathMerge, adminapi.Order{Region: &parts[0], Other: &parts[1]})
	must(t, err)
}

func TestALiveRunReplaysOnAnyLayout(t *testing.T) {
	t.Parallel()
	const loginSecret = "a-login-secret-that-is-long-enough-to-sign"
	sh := newShell(t, "WORLDMESH_LOGIN_SECRET="+loginSecret, "WORLDMESH_ADMIN_TOKEN="+adminToken, "WORLDMESH_GAME_WALK_MAX_SPEED=555")
	s := sh.serve("--record", "run.rec", "--regions", "2x1")
	token := strings.TrimSpace(sh.succeeds("token", "Ann the Bold"))
	ann, err := s.dial(client.Options{Token: token})
	must(t, err)
	var seen client.Tick
	until(t, ann, "the avatar is there", func(r *client.Replica) bool { seen = r.Tick(); return r.Self() != nil })

	bots := sh.command("bots", "--admin", s.Admin, "--players", "20", "--duration", "1h", "--loss", "0.05")
	bots.Stderr = t.Output()
	must(t, bots.Start())
	defer func() { _, _ = bots.Process.Kill(), bots.Wait() }()
	admin := adminapi.NewClient(s.Admin, adminToken)
	for roundsWithAll, ctx := 0, bounded(t); roundsWithAll < 3; splitAndMerge(t, admin) {
		status, err := admin.Status(ctx)
		if must(t, err); status.Connected == 21 {
			roundsWithAll++
		}
	}
	s.interrupt()

	// Another folder, with none of the settings.
	elsewhere, path := newShell(t), filepath.Join(sh.dir, "run.rec")
	one, many := elsewhere.replay(path, "--regions", "1x1"), elsewhere.replay(path, "--regions", "4x4")
	if one != many || one.CutShort || one.Joins < 21 || one.Inputs < 20 || one.Ticks != int(one.LastTick-one.FirstTick+1) {
		t.Errorf("1x1 gave %+v, and 4x4 %+v", one, many)
	}
	if text := elsewhere.succeeds("replay", path, "--until", fmt.Sprint(seen), "--entity", "Ann the Bold"); !strings.Contains(text, `"Ann the Bold"`) {
		t.Errorf("the entity is not in\n%s", text)
	}

	data, err := os.ReadFile(path)
	must(t, err)
	content := bytes.Join(unpackRecording(t, data), nil)
	for text, wanted := range map[string]bool{"Ann the Bold": true, token: false, ann.ResumeToken(): false, loginSecret: false, adminToken: false} {
		if bytes.Contains(content, []byte(text)) != wanted {
			t.Errorf("whether the recording holds %q is not %v", text, wanted)
		}
	}
	sh.fails("run.rec exists", "serve", "--record", "run.rec")
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, data) {
		t.Errorf("a second server changed the recording: %v", err)
	}
	replayAltered(elsewhere, data, one)
}

func replayAltered(sh *shell, data []byte, whole replayed) {
	t := sh.t
	file := func(data []byte) string {
		must(t, os.WriteFile(filepath.Join(sh.dir, "altered.rec"), data, 0o600))
		return "altered.rec"
	}
	sh.fails("give one from", "replay", file(data), "--until", "5")
	sh.fails("not a recording", "replay", file([]byte("[world]\n")))
	sh.fails("check the path", "replay", "missing.rec")
	sh.fails(`the game "chess"`, "replay", file(withHeader(t, data, `"game":"worldmesh"`, `"game":"chess"`)))
	sh.fails("has other fields", "replay", file(withHeader(t, data, `"fingerprint":"`, `"fingerprint":"0`)))

	var r replayed
	stdout, stderr, err := sh.run("replay", "--json", file(withHeader(t, data, `max_speed":"555"`, `max_speed":"5"`)))
	must(t, json.Unmarshal([]byte(stdout), &r))
	if err == nil || r.Matches || r.Differing <= whole.FirstTick || !strings.Contains(stderr, fmt.Sprintf("tick %d is the first", r.Differing)) {
		t.Errorf("with slower players: %v, %s%s", err, stdout, stderr)
	}
}

func TestARecordingOfARestartedWorldSurvivesAKill(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	visit := func(s *server, done func(r *client.Replica) bool) {
		ann, err := s.dial(client.Options{Guest: "ann"})
		must(t, err)
		until(t, ann, "enough has happened", func(r *client.Replica) bool { return r.Self() != nil && done(r) })
	}
	s := sh.serve()
	visit(s, func(*client.Replica) bool { return true })
	s.interrupt()

	s = sh.serve("--record", "run.rec")
	visit(s, func(*client.Replica) bool {
		data, _ := os.ReadFile(filepath.Join(sh.dir, "run.rec"))
		file, err := recording.Open(bytes.NewReader(data), int64(len(data)))
		return err == nil && file.Last != 0
	})
	s.kill()
	if r := sh.replay("run.rec", "--regions", "3x2"); !r.CutShort || r.Ticks == 0 {
		t.Errorf("%+v", r)
	}
}
