package transport

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"os"

	"github.com/quic-go/quic-go"
)

// resetKey returns the key with which a node tells clients that it does not know their connection.
//
// It must outlast a restart, and no two running nodes may have the same: one would answer a copy of
// the other's packet with the token that ends that connection (RFC 9000, section 21.11). Nodes can
// share their secret and a copied data folder, so the key also depends on where the node runs.
func (s *server) resetKey() *quic.StatelessResetKey {
	host, _ := os.Hostname() // without one, the addresses still differ
	mac := hmac.New(sha256.New, s.options.Secret)
	mac.Write(fmt.Appendf(nil, "stateless reset %q", []string{s.options.Node, host, s.machineAddress(), s.Addr().String(), s.address}))
	return new(quic.StatelessResetKey(mac.Sum(nil)))
}

// machineAddress tells apart cloned machines, which have one name and listen on the same wildcard.
func (s *server) machineAddress() string {
	if !s.Addr().(*net.UDPAddr).IP.IsUnspecified() {
		return ""
	}
	all, _ := net.InterfaceAddrs() // as above
	first := ""
	for _, address := range all {
		network, ok := address.(*net.IPNet)
		switch {
		case !ok || !network.IP.IsGlobalUnicast():
		case network.IP.To4() != nil: // an IPv6 address can change by itself
			return network.IP.String()
		case first == "":
			first = network.IP.String()
		}
	}
	return first
}
