package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	subcommand := regexp.MustCompile(`(?m)^  (\w+) `)
	var seen []string
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		help := sh.succeeds(append(strings.Fields(path), "--help")...)
		_, examples, _ := strings.Cut(help, "\nExamples:\n")
		if examples, _, _ = strings.Cut(examples, "\n\n"); !strings.Contains(examples, "worldmesh "+path) {
			t.Errorf("the help of %q has no example of it:\n%s", path, help)
		}
		_, list, _ := strings.Cut(help, "\nAvailable Commands:\n")
		list, _, _ = strings.Cut(list, "\n\n")
		for _, match := range subcommand.FindAllStringSubmatch(list, -1) {
			if name := match[1]; name != "help" && name != "completion" { // those two are cobra's
				queue = append(queue, strings.TrimSpace(path+" "+name))
			}
		}
		seen = append(seen, path)
	}
	for _, path := range []string{
		"serve", "bots", "regions", "handoffs", "entity", "audit", "sim", "bench scale", "bench net", "config print", "config check", "token",
	} {
		if !slices.Contains(seen, path) {
			t.Errorf("no help lists %q", path)
		}
	}
}

func TestMistakesGiveOneLine(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	must(t, os.WriteFile(filepath.Join(sh.dir, "typo.toml"), []byte("[world]\ntik = \"33ms\"\n"), 0o600))
	for args, text := range map[string]string{
		"sevre":                            "Did you mean this? serve",
		"serve extra":                      `see "worldmesh serve --help"`,
		"bench nett":                       "use net or scale",
		"completion bsh":                   "use bash, fish",
		"bench scale --plot no/a.svg":      "give --plot a file",
		"serve --fast":                     `see "worldmesh serve --help"`,
		"serve --bots -1":                  "give 0 or more",
		"serve --regions 99x99":            "use fewer regions",
		"serve --config typo.toml":         "typo.toml:2",
		"serve --config missing.toml":      "missing.toml",
		"config check typo.toml":           "tick",
		"bots --pattern zigzag":            "use roam, border or crowd",
		"bots --loss 5":                    "give 0.05 for 5%",
		"bench scale --idle -1":            "use from 0 to",
		"bench scale --idle 9 --project 4": "leave out",
		"bench scale --cores 9999":         "use --project",
		"bench net --players 0":            "must be above 0",
		"token":                            "give one player's name",
	} {
		sh.fails(text, strings.Fields(args)...)
	}
	sh.fails("check that Redis is running", "serve", "--redis", "unix://"+filepath.Join(sh.dir, "no.sock"))

	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	sh.fails("--admin", "bots", "--admin", stranger.Listener.Addr().String())
	sh.fails("choose another with --admin", "serve", "--admin", stranger.Listener.Addr().String())
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, socket.Close()) }()
	sh.fails("choose another with --listen", "serve", "--listen", socket.LocalAddr().String())
	sh.serve()
	sh.fails("in use by another process", "serve")
}

// "config check" reads the settings as "serve" does, and listens nowhere.
func TestAdminAddressNeedsATokenUnlessItIsLoopback(t *testing.T) {
	t.Parallel()
	const public = "WORLDMESH_ADMIN_LISTEN=0.0.0.0:7780"
	newShell(t, public).fails("needs a token", "config", "check", os.DevNull)
	newShell(t, public, "WORLDMESH_ADMIN_TOKEN="+adminToken).succeeds("config", "check", os.DevNull)
	newShell(t).succeeds("config", "check", os.DevNull)
}
