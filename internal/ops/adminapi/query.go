package adminapi

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"time"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// The defaults of a Query.
const (
	DefaultLimit  = 40
	DefaultWindow = time.Minute
	DefaultBounce = 3 * time.Second
)

// FromNow is the Query.After of a first stream that may have to be resumed.
const FromNow = "now"

// Query selects handoffs. The zero value selects all, with the defaults.
type Query struct {
	// Entity is an id or a player's name.
	Entity string
	// Region keeps the handoffs into and out of one region.
	Region *grid.RegionID
	// Limit is how many recent handoffs to give. Zero means DefaultLimit, but none when following.
	Limit int
	// Window is how far back a summary looks, and Bounce how soon a return counts as a bounce.
	Window, Bounce time.Duration
	// After is FromNow, or the Event.Position from which a stream is to go on.
	After string
}

func (q Query) values() url.Values {
	v := url.Values{}
	for key, value := range map[string]any{"entity": q.Entity, "limit": q.Limit, "window": q.Window, "bounce": q.Bounce, "after": q.After} {
		if !reflect.ValueOf(value).IsZero() {
			v.Set(key, fmt.Sprint(value))
		}
	}
	if q.Region != nil {
		v.Set("region", fmt.Sprint(*q.Region))
	}
	return v
}

// ParseQuery reads a Query from the parameters of a URL.
func ParseQuery(v url.Values) (Query, error) {
	var q Query
	for key := range v {
		var ok bool
		var want string
		switch text := v.Get(key); key {
		case "entity":
			q.Entity, ok, want = text, text != "", "an id or a player's name"
		case "region":
			id, err := strconv.ParseUint(text, 10, 32)
			q.Region, ok, want = new(grid.RegionID(id)), err == nil, "a region's id, such as 3"
		case "limit":
			n, err := strconv.Atoi(text)
			q.Limit, ok, want = n, err == nil && n > 0, "a number above 0"
		case "window":
			q.Window, ok, want = parseSpan(text)
		case "bounce":
			q.Bounce, ok, want = parseSpan(text)
		case "after":
			q.After, ok, want = text, text != "", "a position, or "+FromNow
		default:
			return q, fmt.Errorf("there is no parameter %q; use entity, region, limit, window, bounce or after", key)
		}
		if !ok {
			return q, fmt.Errorf("%s is %q; give %s", key, v.Get(key), want)
		}
	}
	return q, nil
}

func parseSpan(text string) (span time.Duration, ok bool, want string) {
	span, err := time.ParseDuration(text)
	return span, err == nil && span > 0, "a time above 0, such as 30s"
}
