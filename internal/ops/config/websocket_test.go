package config

import "testing"

func TestWebSocketSettingsThatWouldLeakOrClashAreRefused(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Config)
		key    string
	}{
		"a proxy": {func(c *Config) {
			c.Server.WebSocketURL, c.Server.TrustedProxies = "wss://a.example/1", []string{"::1", "10.0.0.0/8"}
		}, ""},
		"a local proxy":      {func(c *Config) { c.Server.WebSocketURL = "ws://[::1]:80/play" }, ""},
		"no TLS":             {func(c *Config) { c.Server.WebSocketURL = "ws://a.example/play" }, "server.websocket_url"},
		"a proxy to nothing": {func(c *Config) { c.Server.WebSocketURL, c.Server.WebSocket = "wss://a.example", false }, "server.websocket_url"},
		"a proxy by name":    {func(c *Config) { c.Server.TrustedProxies = []string{"a.example"} }, "server.trusted_proxies[0]"},
		"the admin port":     {func(c *Config) { c.Admin.Listen = c.Server.Listen }, "admin.listen"},
		"only its number":    {func(c *Config) { c.Admin.Listen, c.Server.WebSocket = c.Server.Listen, false }, ""},
	} {
		c, got := Default(), ""
		test.change(&c)
		if problem := c.checkAddresses(); problem != nil {
			got = problem.key
		}
		if got != test.key {
			t.Errorf("%s: %q is refused, and not %q", name, got, test.key)
		}
	}
}
