package protocol

import (
	"encoding/json"
	"fmt"
	"time"
)

const (
	// Heartbeat is how often a server looks for clients that it has sent nothing, and pads their
	// streams. So no gap is longer than two of these.
	Heartbeat = 200 * time.Millisecond
	// Silence is how long a client hears nothing before it suspects that its node has failed.
	Silence = time.Second
)

// Endpoint is where and how a client reaches a node. It is a plain value.
type Endpoint struct {
	Node string `json:"node"`
	// Address is the HOST:PORT of raw QUIC, WebTransport and WebSocket.
	Address string `json:"address"`
	// CertificateSHA256 is what a client of raw QUIC pins, in hexadecimal.
	CertificateSHA256 string `json:"certificate_sha256"`
	// BrowserSHA256 is what a browser pins: the current hash and the next. If it is empty, the
	// browser must verify the certificate as usual.
	BrowserSHA256 []string `json:"browser_sha256,omitempty"`
	// WebSocketURL, if not empty, is that of a proxy, which takes the place of Address for WebSocket.
	WebSocketURL string `json:"websocket_url,omitempty"`
}

// Nodes is the message that tells a client where it can resume. It is a plain value.
type Nodes struct {
	Self   Endpoint   `json:"self"`
	Others []Endpoint `json:"others"`
	// PatienceMillis is how long a silent node may yet come back with nothing lost.
	PatienceMillis int64 `json:"patience_ms"`
}

// Message returns the list as it is sent.
func (n *Nodes) Message() []byte { return jsonMessage(NodesMessage, n) }

// ReadNodes decodes such a message, after its first byte.
func ReadNodes(body []byte) (n Nodes, err error) {
	if err := json.Unmarshal(body, &n); err != nil {
		return Nodes{}, fmt.Errorf("reading the list of nodes: %w", err)
	}
	return n, nil
}

// Era counts a connection's welcomes after the first. Every datagram carries its low four bits,
// so that those from before a restart can be told from those after.
type Era uint8

const eraShift = 4

// Stamp marks an encoded datagram as one of this era.
func (e Era) Stamp(datagram []byte) { datagram[0] = datagram[0]&(1<<eraShift-1) | byte(e)<<eraShift }

// Open returns the type that a datagram's first byte states, and whether it is of this era.
func (e Era) Open(first byte) (kind byte, current bool) {
	kind = first & (1<<eraShift - 1)
	return kind, first == kind|byte(e)<<eraShift
}
