package browsertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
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
	browser := testkit.Program(t, "WORLDMESH_CHROMIUM", "chromium", "chromium-browser", "google-chrome")
	driver := exec.Command(testkit.Program(t, "WORLDMESH_TEST_CHROMEDRIVER", "chromedriver"), "--port=0")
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
	binary := testkit.Program(t, "WORLDMESH_FIREFOX", "firefox-esr", "firefox")
	testkit.Must(t, os.WriteFile(filepath.Join(home, "user.js"), []byte(firefoxSettings), 0o600))
	browser := exec.Command(binary, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0", "about:blank")
	return start(t, browser, home, `WebDriver BiDi listening on ws://127\.0\.0\.1:(\d+)`), object{}
}

// start runs a program until the test ends, and returns the port that it prints.
func start(t *testing.T, program *exec.Cmd, home, portPattern string) string {
	t.Helper()
	program.Env = append(os.Environ(), "HOME="+home, "TMPDIR="+home)
	p, err := testkit.Start(t, program, portPattern+`\D`)
	if err != nil {
		t.Fatalf("cannot start %s: %v", program.Path, err)
	}
	t.Cleanup(func() { p.Kill(t) })
	return p.Ready[1]
}
