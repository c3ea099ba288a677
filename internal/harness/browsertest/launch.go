package browsertest

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// launchers start a browser that cannot reach another machine. They return the port of its
// WebDriver BiDi, and the capabilities to ask for there.
var launchers = map[string]func(t *testing.T, home string) (port string, capabilities object){
	"chromium": launchChromium, "firefox": launchFirefox,
}

func launchChromium(t *testing.T, home string) (string, object) {
	args := []string{
		"--headless", "--disable-gpu", "--user-data-dir=" + home,
		"--remote-debugging-pipe", // so that the browser ends with its driver
		"--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // root cannot have it
	}
	browser := find(t, "WORLDMESH_CHROMIUM", "chromium", "chromium-browser", "google-chrome")
	driver := exec.Command(find(t, "WORLDMESH_TEST_CHROMEDRIVER", "chromedriver"), "--port=0")
	return start(t, driver, home, `started successfully on port (\d+)`), object{"goog:chromeOptions": object{"binary": browser, "args": args}}
}

// firefoxSettings add to those that Firefox takes on by itself when it is driven. The last
// two save CPU time.
const firefoxSettings = `
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("layout.frame_rate", 20);
`

func launchFirefox(t *testing.T, home string) (string, object) {
	binary := find(t, "WORLDMESH_FIREFOX", "firefox-esr", "firefox")
	if err := os.WriteFile(filepath.Join(home, "user.js"), []byte(firefoxSettings), 0o600); err != nil {
		t.Fatal(err)
	}
	browser := exec.Command(binary, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0", "about:blank")
	return start(t, browser, home, `WebDriver BiDi listening on ws://127\.0\.0\.1:(\d+)`), object{}
}

// find returns the program that a variable names, or else the first of these on the PATH.
func find(t *testing.T, variable string, names ...string) string {
	t.Helper()
	if path := os.Getenv(variable); path != "" {
		return path
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing := fmt.Sprintf("%s needs %s: run `make test`, install it, or set %s", t.Name(), names[0], variable)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s; CI=true allows no skip", missing)
	}
	t.Skip(missing)
	return ""
}

// start runs a program until the test ends, and returns the port that it prints.
func start(t *testing.T, program *exec.Cmd, home, portPattern string) string {
	t.Helper()
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	program.Stdout, program.Stderr, program.Env = input, input, append(os.Environ(), "HOME="+home, "TMPDIR="+home)
	kill := isolate(program)
	if err := cmp.Or(program.Start(), input.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		kill()
		_, _ = program.Wait(), output.Close() // it was killed
	})
	defer time.AfterFunc(patience, kill).Stop()
	var said strings.Builder
	pattern := regexp.MustCompile(portPattern)
	for lines := bufio.NewScanner(output); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if match := pattern.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return match[1]
		}
	}
	t.Fatalf("%s did not start:\n%s", program.Path, &said)
	return ""
}
