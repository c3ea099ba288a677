package config

import (
	"net/url"
	"regexp"
	"strings"
)

func (c Config) checkStore() *problem {
	switch s := c.Store; {
	case strings.TrimSpace(s.Data) == "":
		return refuse("store.data", `is empty; name a folder, such as "data"`)
	case strings.TrimSpace(s.Prefix) == "":
		return refuse("store.prefix", `is empty; give a prefix, such as "worldmesh"`)
	case s.Redis != "" && !isRedisURL(s.Redis):
		return refuse("store.redis", "is not a Redis URL; write redis://[USER:PASSWORD@]HOST:PORT[/DB], rediss://… or unix:///PATH, and percent-encode punctuation in the password")
	}
	return nil
}

var redisDatabase = regexp.MustCompile(`^/?\d*/?$`)

func isRedisURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" {
		return false
	}
	if u.Scheme == "unix" {
		return u.Host == "" && u.Path != ""
	}
	// An @ in the query is the end of a password that has an unescaped ?.
	return (u.Scheme == "redis" || u.Scheme == "rediss") && u.Host != "" &&
		redisDatabase.MatchString(u.Path) && !strings.Contains(u.RawQuery, "@")
}
