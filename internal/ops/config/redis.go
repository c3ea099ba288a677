package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

func (c Config) checkStore() *problem {
	s := c.Store
	_, _, err := ParseRedisURL(s.Redis)
	switch {
	case strings.TrimSpace(s.Data) == "":
		return refuse("store.data", `is empty; name a folder, such as "data"`)
	case strings.TrimSpace(s.Prefix) == "":
		return refuse("store.prefix", `is empty; give a prefix, such as "worldmesh"`)
	case s.Redis != "" && err != nil:
		return refuse("store.redis", "%v", err)
	}
	return nil
}

// ParseRedisURL returns how to reach either one Redis or its sentinels. An error quotes nothing, since
// in a malformed URL any part may be the password.
func ParseRedisURL(text string) (*redis.Options, *Sentinel, error) {
	if sentinel, err := parseSentinelURL(text); sentinel != nil || err != nil {
		return nil, sentinel, err
	}
	options, err := redis.ParseURL(text)
	// An unescaped ? or # ends the host early, and the start of the password would be dialled and shown as the address.
	if u, _ := url.Parse(text); err != nil || u.Fragment != "" || strings.Contains(u.RawQuery, "@") ||
		(u.Host == "") != (u.Scheme == "unix") || strings.Contains(u.Host, ",") {
		return nil, nil, errors.New("is not a Redis URL, or has an option that the Redis client does not take; write redis://[USER:PASSWORD@]HOST:PORT[/DB], " +
			"rediss://…, unix:///PATH or redis+sentinel://HOST:PORT,HOST:PORT/MASTER, with the password before the @ and its punctuation percent-encoded")
	}
	return options, nil, nil
}

// Sentinel is a Redis that is found by asking its sentinels. It is a plain value.
type Sentinel struct {
	// Addresses are the sentinels', each as HOST:PORT.
	Addresses []string
	Master    string
	Database  int
	TLS       bool

	SentinelUsername, SentinelPassword string
	Username, Password                 string
}

const sentinelPort = "26379"

var (
	// Package url refuses a list of hosts, so it is given the rest.
	sentinelURL = regexp.MustCompile(`(?is)^redis(s?)\+sentinel://([^/?#]*@)?([^/?#]*)(.*)$`)
	hostName    = regexp.MustCompile(`^([\w.-]+|\[[\w:.]+\])$`)
	masterPath  = regexp.MustCompile(`^/([^/\s]+)(?:/(\d{1,9}))?/?$`)
)

// parseSentinelURL reads
//
//	redis[s]+sentinel://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]…]/MASTER[/DB][?username=USER&password=PASSWORD]
//
// The first credentials are for sentinels and master alike, unless the query gives the master its
// own. It returns nil for another scheme.
func parseSentinelURL(text string) (*Sentinel, error) {
	parts := sentinelURL.FindStringSubmatch(text)
	if parts == nil {
		return nil, nil
	}
	bad := func(what string) error {
		return errors.New(what + "; write redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/MASTER[/DB][?password=…], " +
			"and percent-encode punctuation in a password")
	}
	u, err := url.Parse("redis://" + parts[2] + "host" + parts[4])
	if err != nil || strings.ContainsAny(parts[4], "@#") {
		return nil, bad("is not a valid Sentinel URL")
	}
	s := &Sentinel{TLS: parts[1] != "", SentinelUsername: u.User.Username()}
	for address := range strings.SplitSeq(parts[3], ",") {
		if hostName.MatchString(address) {
			address += ":" + sentinelPort
		}
		if host, _, _ := net.SplitHostPort(address); host == "" || !isHostPort(address) {
			return nil, bad("has a sentinel whose address is not HOST:PORT")
		}
		s.Addresses = append(s.Addresses, address)
	}
	path := masterPath.FindStringSubmatch(u.Path)
	if path == nil {
		return nil, bad("needs the master's name, and at most a database number, after the sentinels")
	}
	s.Master = path[1]
	s.Database, _ = strconv.Atoi(cmp.Or(path[2], "0"))

	s.SentinelPassword, _ = u.User.Password()
	s.Username, s.Password = s.SentinelUsername, s.SentinelPassword
	// A + is itself in either place, as passwords in base64 need.
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B"))
	if query.Has("username") || query.Has("password") {
		s.Username, s.Password = query.Get("username"), query.Get("password")
	}
	query.Del("username")
	if query.Del("password"); err != nil || len(query) > 0 {
		return nil, bad("has an option other than username and password, which are the master's")
	}
	return s, nil
}
