package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The test does what systemd would with the unit and its drop-in: the server gets the credentials
// folder, and not /etc/worldmesh, which its user cannot read.
func TestSystemdUnitWorksAsPrinted(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/operations.md")
	must(t, err)
	var unit string
	for _, block := range regexp.MustCompile("(?s)```ini\n(.*?)```").FindAllSubmatch(manual, -1) {
		unit += string(block[1])
	}
	values := func(key string) (all []string) {
		for _, line := range regexp.MustCompile(`(?m)^`+key+`=(.*)`).FindAllStringSubmatch(unit, -1) {
			all = append(all, strings.Fields(line[1])...)
		}
		return all
	}
	if !strings.Contains(strings.Join(values("After"), " "), "redis-server.service") {
		t.Error("Redis may stop before the last save")
	}

	issuer := newShell(t)
	issued := issuer.serve()
	issued.interrupt()
	pair, err := os.ReadFile(filepath.Join(issuer.dir, "data", "certificate.pem"))
	must(t, err)
	sh, credentials := newShell(t), t.TempDir()
	etc := map[string][]byte{"/etc/worldmesh/world.toml": []byte("[world]\nname = \"avalon\"\n"), "/etc/worldmesh/cert.pem": pair, "/etc/worldmesh/key.pem": pair}
	for _, credential := range values("LoadCredential") {
		name, source, _ := strings.Cut(credential, ":")
		must(t, os.WriteFile(filepath.Join(credentials, name), etc[source], 0o400))
	}
	expand := strings.NewReplacer("%d", credentials, "/var/lib", sh.dir, "/etc/worldmesh", filepath.Join(sh.dir, "unreadable")).Replace
	for _, variable := range values("Environment") {
		sh.env = append(sh.env, expand(variable))
	}
	command := values("ExecStart")
	s := sh.serve(strings.Fields(expand(strings.Join(command[2:], " ")))...)
	if s.awaitLog("world=avalon"); s.CertificateSHA256 != issued.CertificateSHA256 {
		t.Error("the server does not use the certificate")
	}

	if analyze, err := exec.LookPath("systemd-analyze"); err == nil {
		self, err := os.Executable()
		must(t, err)
		path := filepath.Join(t.TempDir(), "worldmesh.service")
		must(t, os.WriteFile(path, []byte(strings.Replace(unit, command[0], self, 1)), 0o600))
		// It also reports on the machine's own units, and only warns of a misspelt key.
		if out, _ := exec.CommandContext(bounded(t), analyze, "verify", path).CombinedOutput(); regexp.MustCompile(`worldmesh\.service(:| has)`).Match(out) {
			t.Errorf("systemd-analyze says: %s", out)
		}
	}
}
