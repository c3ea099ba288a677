package protocol_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// transfer has the messages of one, in order.
type transfer struct {
	Transfer message `json:"transfer"`
	Hello    message `json:"hello"`
	Switch   message `json:"switch"`
}

var (
	someTransfer = protocol.Transfer{To: someNodes.Others[0], Ticket: "example-ticket"}
	someSwitch   = protocol.Taken{Count: 300, Read: 302, Final: true}
)

func transferVectors() transfer {
	hello := protocol.Hello{Version: protocol.Version, Ticket: someTransfer.Ticket, Capabilities: []string{protocol.TransferCapability}}
	v := transfer{messageOf(someTransfer.Message()), messageOf(hello.Message()), messageOf(someSwitch.SwitchMessage())}
	v.Switch.Means = []byte(`{"count":300,"read":302}`)
	return v
}

func TestTheMessagesOfATransferAreReadFromTheVectors(t *testing.T) {
	v, _ := load(t)
	invitation, err := protocol.ReadTransfer(unhex(t, v.Transfer.Transfer.Hex)[1:])
	if must(t, err); toJSON(t, invitation) != toJSON(t, someTransfer) {
		t.Errorf("the transfer gave %+v", invitation)
	}
	hello, refusal := protocol.ReadHello(unhex(t, v.Transfer.Hello.Hex))
	if refusal != nil || hello.Ticket != invitation.Ticket || !hello.Can(protocol.TransferCapability) {
		t.Errorf("the hello gave %+v, %v", hello, refusal)
	}
	taken, err := protocol.ReadTaken(unhex(t, v.Transfer.Switch.Hex)[1:])
	if must(t, err); taken != someSwitch {
		t.Errorf("the switch gave %+v", taken)
	}
}
