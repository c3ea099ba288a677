package envelope

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"testing"

	"github.com/cespare/xxhash/v2"
)

func withVersion(version uint16, data string) []byte {
	record := append(binary.LittleEndian.AppendUint16(nil, version), data...)
	return binary.LittleEndian.AppendUint64(record, xxhash.Sum64(record))
}

func TestFormatOneStaysReadable(t *testing.T) {
	record, _ := hex.DecodeString("01006865726f9a5eec8a2bdc6c92")
	if data, err := Unseal(record); err != nil || string(data) != "hero" {
		t.Fatalf("got %q, %v", data, err)
	}
}

func TestEveryCutAndFlippedBitIsNoticed(t *testing.T) {
	record := Seal([]byte("a hero with a sword"))
	for i := range record {
		if _, err := Unseal(record[:i]); err == nil {
			t.Errorf("the first %d bytes were accepted", i)
		}
		for bit := range 8 {
			damaged := bytes.Clone(record)
			damaged[i] ^= 1 << bit
			if _, err := Unseal(damaged); err == nil {
				t.Errorf("a flip of bit %d of byte %d was accepted", bit, i)
			}
		}
	}
}

func FuzzUnseal(f *testing.F) {
	for _, seed := range [][]byte{nil, Seal(nil), Seal([]byte("hero")), withVersion(0, ""), withVersion(2, "hero")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if data, err := Unseal(input); err == nil && !bytes.Equal(Seal(data), input) {
			t.Fatalf("accepted %x, which Seal would not have written", input)
		}
		if data, err := Unseal(Seal(input)); err != nil || !bytes.Equal(data, input) {
			t.Fatalf("%x came back as %x, %v", input, data, err)
		}
	})
}
