package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

func (c Config) checkStore() *problem {
	s := c.Store
	where, err := ParseRedisURL(s.Redis)
	switch {
	case strings.TrimSpace(s.Data) == "":
		return refuse("store.data", `is empty; name a folder, such as "data"`)
	case strings.TrimSpace(s.Prefix) == "":
		return refuse("store.prefix", `is empty; give a prefix, such as "worldmesh"`)
	case s.Redis != "" && err != nil:
		return refuse("store.redis", "%v", err)
	case where.Cluster != nil && strings.ContainsAny(s.Prefix, "{}"):
		return refuse("store.prefix", "has a brace, which would put all keys on one master of the Redis Cluster; leave it out")
	}
	return nil
}

// RedisURL says how to reach Redis, in exactly one of its fields. One goroutine at a time may use it.
type RedisURL struct {
	Direct   *redis.Options
	Sentinel *Sentinel
	Cluster  *RedisCluster
}

// ParseRedisURL quotes nothing in an error, since in a malformed URL any part may be the password.
func ParseRedisURL(text string) (RedisURL, error) {
	if sentinel, err := parseSentinelURL(text); sentinel != nil || err != nil {
		return RedisURL{Sentinel: sentinel}, err
	}
	if cluster, err := parseClusterURL(text); cluster != nil || err != nil {
		return RedisURL{Cluster: cluster}, err
	}
	options, err := redis.ParseURL(text)
	// An unescaped ? or # ends the host early, and the start of the password would be dialled and shown as the address.
	if u, _ := url.Parse(text); err != nil || u.Fragment != "" || strings.Contains(u.RawQuery, "@") ||
		(u.Host == "") != (u.Scheme == "unix") || strings.Contains(u.Host, ",") {
		return RedisURL{}, errors.New("is not a Redis URL, or has an option that the Redis client does not take; write redis://[USER:PASSWORD@]HOST:PORT[/DB], " +
			"rediss://…, unix:///PATH, redis+sentinel://HOST:PORT,HOST:PORT/MASTER or redis+cluster://HOST:PORT,HOST:PORT, " +
			"with the password before the @ and its punctuation percent-encoded")
	}
	return RedisURL{Direct: options}, nil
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

// RedisCluster is a Redis Cluster, which is found by asking any of its nodes. It is a plain value.
type RedisCluster struct {
	// Addresses are some of the nodes', each as HOST:PORT.
	Addresses          []string
	TLS                bool
	Username, Password string
}

const sentinelPort, redisPort = "26379", "6379"

var (
	// Package url refuses a list of hosts, so it is given the rest.
	sentinelURL = regexp.MustCompile(`(?is)^redis(s?)\+sentinel://([^/?#]*@)?([^/?#]*)(.*)$`)
	clusterURL  = regexp.MustCompile(`(?is)^redis(s?)\+cluster://([^/?#]*@)?([^/?#]*)(.*)$`)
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
	if s.Addresses = parseAddresses(parts[3], sentinelPort); s.Addresses == nil {
		return nil, bad("has a sentinel whose address is not HOST:PORT")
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

// parseClusterURL reads redis[s]+cluster://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]…], and returns nil for another scheme.
func parseClusterURL(text string) (*RedisCluster, error) {
	parts := clusterURL.FindStringSubmatch(text)
	if parts == nil {
		return nil, nil
	}
	bad := func(what string) error {
		return errors.New(what + "; write redis+cluster://[USER:PASSWORD@]HOST:PORT,HOST:PORT, and percent-encode punctuation in a password")
	}
	u, err := url.Parse("redis://" + parts[2] + "host")
	if err != nil || !slices.Contains([]string{"", "/", "/0"}, parts[4]) {
		return nil, bad("is not a valid Redis Cluster URL, which has no database and no options")
	}
	c := &RedisCluster{Addresses: parseAddresses(parts[3], redisPort), TLS: parts[1] != "", Username: u.User.Username()}
	if c.Password, _ = u.User.Password(); c.Addresses == nil {
		return nil, bad("has a node whose address is not HOST:PORT")
	}
	return c, nil
}

// parseAddresses returns nil if any in the list is malformed.
func parseAddresses(list, defaultPort string) (addresses []string) {
	for address := range strings.SplitSeq(list, ",") {
		if hostName.MatchString(address) {
			address += ":" + defaultPort
		}
		if host, _, _ := net.SplitHostPort(address); host == "" || !isHostPort(address) {
			return nil
		}
		addresses = append(addresses, address)
	}
	return addresses
}
