package adminapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

func wantError(t *testing.T, c *Client, want string) {
	t.Helper()
	defer c.Close()
	if _, err := c.Status(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
		t.Errorf("got the error %v, want one with %q and no secret", err, want)
	}
}

func TestOtherServersAreRecognised(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	ours := func(version string, status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(Header, version)
			w.WriteHeader(status)
			_, _ = fmt.Fprint(w, body)
		}
	}
	raw := func(answer string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = fmt.Fprint(conn, answer)
			_ = conn.Close()
		}
	}
	for _, c := range []struct {
		handler http.Handler
		want    string
	}{
		{ours("", 200, "{}"), "not a worldmesh server"},
		{http.RedirectHandler(elsewhere.URL, http.StatusFound), "not a worldmesh server"},
		{raw("-ERR unknown command\r\n"), "not a worldmesh server"},
		{raw(""), "hung up"},
		{ours("99", 200, "{}"), "another version"},
		{ours(Version, 404, "not found"), "status 404"},
		{ours(Version, 200, `{"tick":`), "cannot read the answer"},
	} {
		server := httptest.NewServer(c.handler)
		wantError(t, NewClient(server.Listener.Addr().String(), "sesame"), c.want)
		server.Close()
	}
}

func TestAServerThatIsNotRunning(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	wantError(t, NewClient(server.Listener.Addr().String(), ""), "no server is running at 127.0.0.1:")
}

func TestMalformedSettingsAreRefusedBeforeConnecting(t *testing.T) {
	for _, address := range []string{"", "localhost", "http://localhost:1", "localhost:0", "localhost:99999", "sesame@localhost:1"} {
		wantError(t, NewClient(address, ""), "write HOST:PORT")
	}
	server := httptest.NewServer(nil)
	defer server.Close()
	wantError(t, NewClient(server.Listener.Addr().String(), "sesame\nmore"), "control character")
}

func TestFlagsWinOverTheEnvironment(t *testing.T) {
	for _, c := range []struct{ listen, args, address, token string }{
		{"", "", "127.0.0.1:7780", "sesame"},
		{"0.0.0.0:9000", "", "127.0.0.1:9000", "sesame"},
		{":9000", "--admin [::1]:9001 --admin-token other", "[::1]:9001", "other"},
	} {
		t.Setenv(addressVariable, c.listen)
		t.Setenv(tokenVariable, "sesame")
		command := &cobra.Command{}
		AddFlags(command)
		if err := command.ParseFlags(strings.Fields(c.args)); err != nil {
			t.Fatal(err)
		}
		if client := FromFlags(command); client.address != c.address || client.token != c.token {
			t.Errorf("%+v gave %s with %s", c, client.address, client.token)
		}
		if strings.Contains(command.Flags().FlagUsages(), "sesame") {
			t.Error("the help shows the token")
		}
	}
}

func TestAQuerySurvivesItsURL(t *testing.T) {
	for _, q := range []Query{{}, {Entity: "a&b=c", Region: new(grid.RegionID(0)), Limit: 3, Window: time.Hour, Bounce: time.Millisecond, After: FromNow}} {
		if got, err := ParseQuery(q.values()); err != nil || !reflect.DeepEqual(got, q) {
			t.Errorf("%+v came back as %+v, %v", q, got, err)
		}
	}
}
