package transport_test

import (
	"crypto/tls"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// Safari refuses a server that allows several sessions and leaves out their flow control.
func TestTheSettingsThatSafariNeedsAreSent(t *testing.T) {
	t.Parallel()
	n := newStage(t).node("a")
	conn, err := quic.DialAddr(bounded(t), n.Addr().String(),
		&tls.Config{InsecureSkipVerify: true, NextProtos: []string{http3.NextProtoH3}}, &quic.Config{EnableDatagrams: true})
	must(t, err)
	defer func() { must(t, conn.CloseWithError(0, "")) }()
	h3 := (&http3.Transport{EnableDatagrams: true}).NewClientConn(conn)
	select {
	case <-h3.ReceivedSettings():
	case <-bounded(t).Done():
		t.Fatal("the server sent no settings")
	}
	for name, id := range map[string]uint64{
		"WT_MAX_SESSIONS": 0x14e9cd29, "WT_INITIAL_MAX_DATA": 0x2b61,
		"WT_INITIAL_MAX_STREAMS_UNI": 0x2b64, "WT_INITIAL_MAX_STREAMS_BIDI": 0x2b65,
	} {
		if h3.Settings().Other[id] == 0 {
			t.Errorf("%s is missing or zero", name)
		}
	}
}

// A client that sends those settings too, as Safari does, turns the session's flow control on.
func TestABrowserWithFlowControlNeverRunsOutOfCredit(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	browser := &webtransport.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		QUICConfig:      &quic.Config{EnableDatagrams: true, EnableStreamResetPartialDelivery: true},
		Config:          &webtransport.Config{MaxIncomingStreams: 1, MaxIncomingUniStreams: 1, MaxIncomingData: 256},
	}
	p, _ := visitWith(t, browser, "https://"+s.node("a").Addr().String()+protocol.WebPath, "http://localhost")
	p.send((&protocol.Hello{Version: protocol.Version, Guest: "ann"}).Message())
	if welcome := p.expect(protocol.WelcomeMessage); len(welcome) <= 256 {
		t.Fatalf("a welcome of %d bytes needs no more credit", len(welcome))
	}
	p.expect(protocol.NodesMessage)
}
