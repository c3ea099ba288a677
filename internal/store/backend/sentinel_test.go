package backend

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

func TestPlayGoesOnThroughAFailover(t *testing.T) {
	for name, fail := range map[string]func(g *redistest.Group){
		"the master is killed": (*redistest.Group).Failover,
		"its machine falls silent": func(g *redistest.Group) {
			g.Master.Pause()
			g.Sentinels[0].Pause()
			g.AwaitFailover()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := redistest.StartGroup(t, redistest.Passwords{Redis: "for the master", Sentinel: "for/sentinels"})
			// The store is told only of the sentinel that will fall silent, and must have learnt of the others.
			url := regexp.MustCompile(`,.*/world`).ReplaceAllString(g.URL, "/world/3")
			s, err := openRedis(t.Context(), url, "test:", slog.New(slog.DiscardHandler))
			must(t, err)
			defer func() { _ = s.Close() }() // connections to a paused Redis may fail to close
			b := &backend{Store: s, t: t}
			lease, _ := b.login("ann", "a")
			b.wantSave(lease, 2, "before", nil)
			g.Sync()

			fail(g)
			start := time.Now()
			for answered := false; !answered; {
				ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
				_, err := s.Save(ctx, []store.Write{{Lease: store.Lease{Name: "nobody"}}})
				if answered = err == nil && s.Ping(ctx) == nil; time.Since(start) > time.Minute {
					t.Fatalf("the store has not found the new master: %v", err)
				}
				cancel()
			}
			t.Logf("it was found %v after the sentinels had agreed", time.Since(start))
			b.wantSave(lease, 1, "late", store.ErrStale)
			b.wantSave(lease, 3, "after", nil)
			b.wantResume("ann", "a", "b", nil)
			b.wantCharacter("ann", "after")

			master := redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(g.Master.URL, "redis://"), Password: "for the master", DB: 3})
			defer func() { must(t, master.Close()) }()
			if master.Exists(t.Context(), "test:player:ann").Val() != 1 {
				t.Error("the character is not in the database that the URL names")
			}
		})
	}
}

func TestWhatIsWrongWithASentinelURLIsNamed(t *testing.T) {
	g := redistest.StartGroup(t, redistest.Passwords{Redis: "hunter2", Sentinel: "hunter22"})
	for url, want := range map[string]string{
		strings.Replace(g.URL, "/world", "/earth", 1):                `know no master "earth"`,
		strings.Replace(g.URL, ":hunter22", ":hunter23", 1):          "WRONGPASS.*the password before them",
		strings.Replace(g.URL, "?password=hunter2", "", 1):           `WRONGPASS.*add \?password=`,
		strings.Replace(g.URL, "/world", "", 1):                      "the Redis URL needs the master's name",
		strings.Replace(g.Sentinels[0].URL, "//", "//:hunter22@", 1): `is a sentinel; write redis\+sentinel://`,
	} {
		log, err := tryRedis(t, url)
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) || strings.Contains(err.Error()+log, "hunter") {
			t.Errorf("%s: got %v and the log %q", url, err, log)
		}
	}
	for _, s := range g.Sentinels {
		s.Kill()
	}
	if _, err := tryRedis(t, g.URL); err == nil || !strings.Contains(err.Error(), "check that they are running") {
		t.Errorf("without sentinels: %v", err)
	}
}

func TestSentinelsWithoutAReplicaAreReported(t *testing.T) {
	master := redistest.Start(t, "--repl-diskless-sync-delay", "0")
	port := strings.TrimPrefix(master.URL, "redis://127.0.0.1:")
	sentinel := redistest.StartSentinel(t, "sentinel monitor world 127.0.0.1 "+port+" 1")
	// A Redis without a password takes any, so one in the URL need not be both's.
	url := strings.Replace(sentinel.URL, "redis://", "redis+sentinel://:unneeded@", 1) + "/world"
	expect := func(url, want string) {
		t.Helper()
		waitUntil(t, "the log is "+want, func() bool {
			log, err := tryRedis(t, url)
			must(t, err)
			return regexp.MustCompile(want).MatchString(regexp.MustCompile(`.*level=DEBUG.*\n`).ReplaceAllString(log, ""))
		})
	}
	expect(url, "WARN.*has no replica")
	redistest.Start(t, "--replicaof", "127.0.0.1", port)
	expect(url, "^$")
}

func TestSentinelsAndClusterOverTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux does SSL_CERT_FILE name the authorities")
	}
	certificate := writeCertificate(t)
	t.Setenv("SSL_CERT_FILE", certificate) // it is read once, and no other test here uses TLS
	var ports [3]int
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		ports[i] = listener.Addr().(*net.TCPAddr).Port
		must(t, listener.Close())
	}
	const settings = "tls-port %d\ntls-cert-file %s\ntls-key-file %[2]s\ntls-ca-cert-file %[2]s\ntls-auth-clients no\ntls-replication yes\n"
	file := filepath.Join(t.TempDir(), "tls.conf")
	must(t, os.WriteFile(file, fmt.Appendf(nil, settings, ports[0], certificate), 0o600))
	redistest.Start(t, "--include", file)
	redistest.StartSentinel(t, fmt.Sprintf(settings, ports[1], certificate)+fmt.Sprintf("sentinel monitor world 127.0.0.1 %d 1", ports[0]))

	_, err := tryRedis(t, fmt.Sprintf("rediss+sentinel://127.0.0.1:%d/world", ports[1]))
	must(t, err)
	if _, err := tryRedis(t, fmt.Sprintf("rediss+sentinel://localhost:%d/world", ports[1])); err == nil || !strings.Contains(err.Error(), "x509") {
		t.Errorf("under a name that the certificate lacks: %v", err)
	}

	must(t, os.WriteFile(file, fmt.Appendf(nil, settings+"tls-cluster yes\ncluster-announce-ip 127.0.0.1\n", ports[2], certificate), 0o600))
	redistest.StartCluster(t, 1, false, "--include", file)
	redisBackend(t, fmt.Sprintf("rediss+cluster://127.0.0.1:%d", ports[2])).wantUpdate(9, nil, rowsOf("a=1"), true)
}

// writeCertificate returns a file with a certificate for 127.0.0.1 and its key.
func writeCertificate(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "redis"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	path := filepath.Join(t.TempDir(), "redis.pem")
	must(t, os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), 0o600))
	return path
}

func TestWritesThatOthersRestOnWaitForAReplica(t *testing.T) {
	g := redistest.StartGroup(t, redistest.Passwords{})
	s, err := openRedis(t.Context(), g.URL, "test:", slog.New(slog.DiscardHandler))
	must(t, err)
	defer func() { must(t, s.Close()) }()
	player, _ := (&backend{Store: s, t: t}).login("ann", "a")
	world := (&backend{Store: s, t: t}).takeWorld()

	g.Replica.Pause()
	_, err = s.Save(t.Context(), []store.Write{{Lease: player, Seq: 1, Data: []byte("ann")}})
	for what, err := range map[string]error{"character": err, "checkpoint": s.SaveCheckpoint(t.Context(), world, 1, []byte("world"))} {
		if err == nil || !strings.Contains(err.Error(), "no replica has taken") {
			t.Errorf("saving a %s that no replica has gave %v", what, err)
		}
	}
	g.Replica.Resume()
	waitUntil(t, "a checkpoint is stored", func() bool { return s.SaveCheckpoint(t.Context(), world, 2, []byte("world")) == nil })
}
