package protocol_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

type resume struct {
	Hello       message `json:"hello"`
	NextWelcome message `json:"next_welcome"`
}

type unsent struct {
	Name string `json:"name"`
	Hash uint32 `json:"hash"`
}

type certificate struct {
	DER    string `json:"der_hex"`
	SHA256 string `json:"sha256"`
}

// The bytes of these do not come from the encoder.
var takenVectors = []struct {
	hex, means string
	taken      protocol.Taken
}{
	{"0905", `{"count":5}`, protocol.Taken{Count: 5}},
	{"09ac02ae02", `{"count":300,"read":302}`, protocol.Taken{Count: 300, Read: 302, Final: true}},
}

func welcomeMessage(w *protocol.Welcome, known string) []byte {
	head, description, tail := w.Parts(known)
	return slices.Concat(head, []byte(description), tail)
}

func (v *vectors) addLogin(t *testing.T, first []byte) {
	welcome, err := protocol.ReadWelcome(first)
	must(t, err)
	hello := protocol.Hello{Version: protocol.Version, Resume: welcome.ResumeToken, Capabilities: []string{protocol.SpacesCapability, protocol.TransferCapability, protocol.RestCapability}, WorldSHA256: welcome.WorldSHA256}
	v.Resume = resume{messageOf(hello.Message()), messageOf(welcomeMessage(welcome, welcome.WorldSHA256))}
	for _, c := range takenVectors {
		m := messageOf(unhex(t, c.hex))
		m.Means = []byte(c.means)
		v.Taken = append(v.Taken, m)
	}
	v.Unsent = unsent{"Trésor", protocol.NameHash("Trésor")}

	// Ed25519 signs without randomness, so the certificate is the same on every run.
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Unix(0, 0), NotAfter: time.Unix(1<<31, 0)}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	must(t, err)
	v.Certificate = certificate{hex.EncodeToString(der), fmt.Sprintf("%x", sha256.Sum256(der))}
}

func TestCountsOfInputsHaveTheirVectorsBytes(t *testing.T) {
	for _, c := range takenVectors {
		read, err := protocol.ReadTaken(unhex(t, c.hex)[1:])
		if must(t, err); read != c.taken || messageOf(c.taken.Message()).Hex != c.hex {
			t.Errorf("%s was read as %+v, and is written as %x", c.hex, read, c.taken.Message())
		}
	}
}

func TestAWelcomeWithoutItsWorldNeedsTheOneBefore(t *testing.T) {
	v, _ := load(t)
	first, err := protocol.ReadWelcome(unhex(t, v.Welcome.Hex))
	must(t, err)
	next, err := protocol.ReadWelcomeAfter(unhex(t, v.Resume.NextWelcome.Hex), first)
	if must(t, err); next.World != first.World || next.Capabilities == nil {
		t.Errorf("got %+v", next)
	}
	first.WorldSHA256 = "that of another build"
	if _, err := protocol.ReadWelcomeAfter(unhex(t, v.Resume.NextWelcome.Hex), first); err == nil {
		t.Error("the description of another build was kept")
	}
}

func TestTheHelloOfALaterClientIsAdmitted(t *testing.T) {
	hello, refusal := protocol.ReadHello([]byte("\x01" + `{"version":2,"guest":"ada","capabilities":["telepathy"],"mood":{"new":1}}`))
	if refusal != nil || hello.Guest != "ada" || !slices.Equal(hello.Capabilities, []string{"telepathy"}) {
		t.Errorf("got %+v, %v", hello, refusal)
	}
}
