package config

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxCellsPerSide = 1_000_000
	minSecretBytes  = 32
	// An admin token can only be guessed at by asking the server, so it may be shorter than a key.
	minTokenBytes = 16
)

var regionsPattern = regexp.MustCompile(`^\s*(\d{1,7})\s*[xX×]\s*(\d{1,7})\s*$`)

// ParseRegions reads a layout such as "3x5". Empty text is an error: the caller
// decides what an automatic layout is.
func ParseRegions(s string) (columns, rows int, err error) {
	if m := regionsPattern.FindStringSubmatch(s); m != nil {
		columns, _ = strconv.Atoi(m[1])
		rows, _ = strconv.Atoi(m[2])
	}
	if columns < 1 || rows < 1 {
		return 0, 0, fmt.Errorf(`%s is not a layout; write columns x rows, each at least 1, such as "3x5"`, quoteForMessage(s))
	}
	return columns, rows, nil
}

// IsLoopback reports whether only this machine can reach a HOST:PORT address.
// It resolves no names, so of those only localhost counts.
func IsLoopback(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		return false
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// cellsAcross counts the cells that [-extent/2, extent/2) touches. The origin
// is on a cell's edge, so both halves touch equally many.
func cellsAcross(extent, cell float64) float64 { return 2 * max(1, math.Ceil(extent/2/cell)) }

func (c Config) checkWorld() *problem {
	w := c.World
	if strings.TrimSpace(w.Name) == "" {
		return refuse("world.name", `is empty; give the world a name, such as "world"`)
	}
	cell, cellKey := c.CellSize(), "world.cell_size"
	if w.CellSize == 0 {
		cellKey = "interest.view_distance"
	}
	cellHeight, cellHeightKey := w.CellHeight, "world.cell_height"
	if cellHeight == 0 {
		cellHeight, cellHeightKey = cell, cellKey
	}
	for _, side := range []struct {
		key, cellKey string
		extent, cell float64
	}{
		{"world.width", cellKey, w.Width, cell},
		{"world.depth", cellKey, w.Depth, cell},
		{"world.height", cellHeightKey, w.Height, cellHeight},
	} {
		if cellsAcross(side.extent, side.cell) > maxCellsPerSide {
			return refuse(side.key, "%s is more than 1,000,000 cells of %s; lower it or raise %s",
				formatFloat(side.extent, 64), formatFloat(side.cell, 64), side.cellKey).with(side.cellKey)
		}
	}
	if w.HandoffMargin > cell {
		return refuse("world.handoff_margin", "%s is more than the cell size, %s; lower it or raise %s",
			formatFloat(w.HandoffMargin, 64), formatFloat(cell, 64), cellKey).with(cellKey)
	}
	if w.Regions == "" {
		return nil
	}
	columns, rows, err := ParseRegions(w.Regions)
	if err != nil {
		return refuse("world.regions", "%v", err)
	}
	if across, deep := int(cellsAcross(w.Width, cell)), int(cellsAcross(w.Depth, cell)); columns > across || rows > deep {
		return refuse("world.regions", "%dx%d is finer than the world's %dx%d cells; use fewer regions, a larger world or a smaller world.cell_size",
			columns, rows, across, deep)
	}
	return nil
}

func (c Config) checkAddresses() *problem {
	switch {
	case !isHostPort(c.Server.Listen):
		return badAddress("server.listen", c.Server.Listen, Default().Server.Listen)
	case !isHostPort(c.Admin.Listen):
		return badAddress("admin.listen", c.Admin.Listen, Default().Admin.Listen)
	case c.Server.CertFile != "" && c.Server.KeyFile == "":
		return refuse("server.cert_file", "is set without server.key_file; set both, or neither for a generated certificate")
	case c.Server.KeyFile != "" && c.Server.CertFile == "":
		return refuse("server.key_file", "is set without server.cert_file; set both, or neither for a generated certificate")
	case c.Admin.Token != "" && len(strings.TrimSpace(c.Admin.Token)) < minTokenBytes:
		return refuse("admin.token", "is too short; use at least %d random characters, such as those of \"openssl rand -hex 16\"", minTokenBytes)
	case c.Admin.ReadToken != "" && len(strings.TrimSpace(c.Admin.ReadToken)) < minTokenBytes:
		return refuse("admin.read_token", "is too short; use at least %d random characters, such as those of \"openssl rand -hex 16\"", minTokenBytes)
	case c.Admin.ReadToken != "" && strings.TrimSpace(c.Admin.ReadToken) == strings.TrimSpace(c.Admin.Token):
		return refuse("admin.read_token", "is the same as admin.token, so its holders could change things; use another").with("admin.token")
	case !IsLoopback(c.Admin.Listen) && c.Admin.Token == "":
		return refuse("admin.listen", "%s is not loopback, so it needs a token; set admin.token or %s, or listen on 127.0.0.1",
			quoteForMessage(c.Admin.Listen), envName("admin.token"))
	}
	return cmp.Or(c.Server.checkPublic(), c.checkWebSocket())
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, " /@") {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

func badAddress(key, address, example string) *problem {
	return refuse(key, "%s is not an address; write HOST:PORT with a port from 0 to 65535, such as %q", quoteForMessage(address), example)
}

func (c Config) checkLogin() *problem {
	switch l := c.Login; {
	case l.Secret != "" && len(l.Secret) < minSecretBytes:
		return refuse("login.secret", "is too short; use at least %d random bytes, or leave it empty to have one generated", minSecretBytes)
	case l.SessionTTL < l.Grace:
		return refuse("login.session_ttl", "%s is shorter than the grace, %s; raise it or lower login.grace",
			formatDuration(l.SessionTTL), formatDuration(l.Grace)).with("login.grace")
	case l.JWKSURL != "" && !isSafeURL(l.JWKSURL):
		return refuse("login.jwks_url", "%s is not an https:// URL, so anyone on the way could replace the keys; only loopback may use http://", quoteForMessage(l.JWKSURL))
	case l.NameClaim == "":
		return refuse("login.name_claim", `is empty; name a claim, such as "sub"`)
	case l.JWKSURL == "" && (l.Issuer != "" || l.Audience != "" || l.NameClaim != Default().Login.NameClaim):
		return refuse("login.jwks_url", "is empty, so login.issuer, login.audience and login.name_claim would not be checked; set it, or remove them").
			with("login.issuer").with("login.audience").with("login.name_claim")
	}
	return nil
}

func isSafeURL(text string) bool {
	u, err := url.ParseRequestURI(text)
	return err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http" && IsLoopback(net.JoinHostPort(u.Hostname(), "0")))
}
