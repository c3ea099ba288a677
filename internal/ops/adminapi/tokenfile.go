package adminapi

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
)

// GeneratedToken is the admin token of a server that was given none. It is good for one run, so a
// file that a crash leaves behind is worth nothing to whoever listens on that address next.
// It is a plain value.
type GeneratedToken struct {
	Token string
	// Files hold the token, for the commands of the same user.
	Files []string
}

// GenerateToken makes a token for the server that listens on address, and writes it to that server's
// data folder and to the user's cache folder. It fails only if it can write to neither, and the
// token is good even then.
func GenerateToken(address netip.AddrPort, data string) (GeneratedToken, error) {
	g := GeneratedToken{Token: rand.Text()}
	var failures error
	for _, file := range tokenFiles(address, data) {
		_ = os.Remove(file) // that of an earlier run, if any
		if err := atomicfile.Create(file, []byte(g.Token+"\n")); err != nil {
			failures = errors.Join(failures, err)
		} else {
			g.Files = append(g.Files, file)
		}
	}
	if len(g.Files) == 0 {
		return g, failures
	}
	return g, nil
}

// Remove deletes the files. Call it before the address is given up, or they may be a successor's.
func (g GeneratedToken) Remove() {
	for _, file := range g.Files {
		_ = os.Remove(file) // one that stays does no harm
	}
}

// tokenFiles have the address in their names, which is what ties a token to it.
func tokenFiles(address netip.AddrPort, data string) (files []string) {
	name := fmt.Sprintf("admin-%s-%d.token", strings.ReplaceAll(address.Addr().Unmap().String(), ":", "_"), address.Port())
	if data != "" {
		files = append(files, filepath.Join(data, name))
	}
	if cache, err := os.UserCacheDir(); err == nil {
		machine, _ := os.Hostname() // machines may share a home folder, and each has its own loopback
		files = append(files, filepath.Join(cache, "worldmesh", machine, name))
	}
	return files
}

// findToken returns the newest token that was generated for HOST:PORT, or "". It also returns the
// one address that the token may go to: "localhost" stands for two, which two users may listen on.
func findToken(host, port, data string) (token, address string) {
	hosts := []string{host}
	if strings.EqualFold(host, "localhost") {
		hosts = []string{"127.0.0.1", "::1"}
	}
	var newest time.Time
	for _, host := range hosts {
		at, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
		if err != nil || !at.Addr().IsLoopback() {
			continue
		}
		for _, file := range tokenFiles(at, data) {
			// A link could lead to the token of another address.
			if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.ModTime().Before(newest) {
				continue
			} else if text, err := os.ReadFile(file); err == nil {
				token, address, newest = strings.TrimSpace(string(text)), at.String(), info.ModTime()
			}
		}
	}
	return token, address
}
