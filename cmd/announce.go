package cmd

import (
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

// announce says where the world is. With --json that is one line, which a script can wait for.
func announce(c *cobra.Command, cfg config.Config, status adminapi.Status, admin string) error {
	if underDev(c) {
		return announceToDev(c, cfg, status, admin)
	}
	return announceAs(c, os.Args[0], status, admin)
}

// announceAs suggests commands of the given program.
func announceAs(c *cobra.Command, program string, status adminapi.Status, admin string) error {
	if cli.JSON(c) {
		return cli.PrintJSON(c, adminapi.Started{Address: status.Address, Admin: admin, CertificateSHA256: status.CertificateSHA256})
	}
	admission := "with a token"
	if status.Guests {
		admission = "as a guest or with a token"
	}
	transports := "QUIC"
	if status.WebSocket {
		transports += " and WebSocket"
	}
	where := ""
	if admin != config.Default().Admin.Listen {
		where = " --admin " + admin
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s is running. Ctrl-C saves and stops it.\n\n", status.Game)
	facts := cli.NewTable(&text)
	site := "http://" + browsable(admin)
	if status.Page {
		facts.Row("  play", site+adminapi.PathPlay)
	}
	facts.Row("  live map", site+"/")
	facts.Row("  players", status.Address+" ("+transports+"), "+admission)
	facts.Row("  certificate", "SHA-256 "+status.CertificateSHA256)
	facts.Row("  metrics", site+"/metrics")
	_ = facts.Flush() // writing to a string cannot fail
	text.WriteString("\nTry these in another terminal:\n\n")
	tips := cli.NewTable(&text)
	for _, tip := range [][2]string{
		{"top", "watch the regions and their load"},
		{"handoffs --follow", "watch entities cross borders"},
		{"bots --players 500 --pattern border", "add real QUIC clients"},
		{"audit", "check that every entity has one owner"},
	} {
		tips.Row("  "+program+" "+tip[0]+where, "# "+tip[1])
	}
	_ = tips.Flush()
	_, err := fmt.Fprintln(c.OutOrStdout(), text.String())
	return err
}

// browsable puts this machine in place of a host that stands for every address.
func browsable(address string) string {
	if host, port, _ := net.SplitHostPort(address); net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("localhost", port)
	}
	return address
}
