package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestSentinelURLs(t *testing.T) {
	for text, want := range map[string]*Sentinel{
		"redis://host:6379":        nil,
		"redis+sentinel://a/world": {Addresses: []string{"a:26379"}, Master: "world"},
		"rediss+sentinel://me:p%2F+@w@a:1,[::1],[::2]:3,10.0.0.1/my.world/2": {
			Addresses: []string{"a:1", "[::1]:26379", "[::2]:3", "10.0.0.1:26379"}, Master: "my.world", Database: 2, TLS: true,
			SentinelUsername: "me", SentinelPassword: "p/+@w", Username: "me", Password: "p/+@w",
		},
		"redis+sentinel://me:one@a/world/?password=t+%26o": {
			Addresses: []string{"a:26379"}, Master: "world", SentinelUsername: "me", SentinelPassword: "one", Password: "t+&o",
		},
	} {
		if got, err := parseSentinelURL(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestABadSentinelURLIsExplainedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"redis+sentinel://:9876@a:1,b:2":                  "master's name",
		"redis+sentinel://:9876@a/world/first":            "master's name",
		"redis+sentinel://:9876@a,,b/world":               "HOST:PORT",
		"redis+sentinel://:9876@a:99999/world":            "HOST:PORT",
		"redis+sentinel://:9876@/world":                   "HOST:PORT",
		"redis+sentinel://a/world?sentinel_password=9876": "an option other than",
		"redis+sentinel://a/world?password=a&9876":        "an option other than",
		"redis+sentinel://a/world?password=9876%":         "percent-encode",
		"redis+sentinel://a/world?password=a#9876":        "not a valid",
		"redis+sentinel://me:9876/x@a/world":              "not a valid",
		"redis+sentinel://me:9876/x?password=y@a/world":   "not a valid",
		"redis://:9876@a,b:26379":                         "redis+sentinel://",
		"sentinel://:9876@a:26379/world":                  "redis+sentinel://",
	} {
		_, err := Load(Sources{Env: []string{"WORLDMESH_STORE_REDIS=" + text}}, &struct{}{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "9876") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestPrintHidesBothPasswordsOfASentinelURL(t *testing.T) {
	c, err := Load(Sources{Env: []string{"WORLDMESH_STORE_REDIS=redis+sentinel://:9876@a,b/world?password=9876"}}, &struct{}{})
	var text strings.Builder
	if err == nil {
		err = Print(&text, c, &struct{}{})
	}
	if err != nil || !strings.Contains(text.String(), "redis+sentinel://REDACTED@a,b/world?password=REDACTED") {
		t.Errorf("got %v and\n%s", err, &text)
	}
}

func TestClusterURLs(t *testing.T) {
	want := &RedisCluster{Addresses: []string{"a:1", "[::1]:6379"}, TLS: true, Username: "me", Password: "p/@w"}
	if got, err := ParseRedisURL("rediss+cluster://me:p%2F@w@a:1,[::1]/"); err != nil || !reflect.DeepEqual(got.Cluster, want) {
		t.Errorf("got %+v, %v", got.Cluster, err)
	}
	for text, want := range map[string]string{
		"redis+cluster://:9876@a,,b":      "HOST:PORT",
		"redis+cluster://:9876@a/2":       "no database",
		"redis+cluster://me:9876/x@a":     "not a valid",
		"redis+cluster://a?password=9876": "no options",
		"redis+cluster://:9876@a":         "has a brace",
	} {
		_, err := Load(Sources{Env: []string{"WORLDMESH_STORE_REDIS=" + text, "WORLDMESH_STORE_PREFIX={eu}"}}, &struct{}{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "9876") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
