package store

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
	record, err := hex.DecodeString("01006865726f9a5eec8a2bdc6c92")
	must(t, err)
	if data, err := unseal(record); err != nil || string(data) != "hero" {
		t.Fatalf("got %q, %v", data, err)
	}
}

func TestEveryCutAndFlippedBitIsNoticed(t *testing.T) {
	record := seal([]byte("a hero with a sword"))
	for i := range record {
		if _, err := unseal(record[:i]); err == nil {
			t.Errorf("the first %d bytes were accepted", i)
		}
		for bit := range 8 {
			damaged := bytes.Clone(record)
			damaged[i] ^= 1 << bit
			if _, err := unseal(damaged); err == nil {
				t.Errorf("a flip of bit %d of byte %d was accepted", bit, i)
			}
		}
	}
}

func FuzzUnseal(f *testing.F) {
	for _, seed := range [][]byte{nil, seal(nil), seal([]byte("hero")), withVersion(0, ""), withVersion(2, "hero")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if data, err := unseal(input); err == nil && !bytes.Equal(seal(data), input) {
			t.Fatalf("accepted %x, which seal would not have written", input)
		}
		if data, err := unseal(seal(input)); err != nil || !bytes.Equal(data, input) {
			t.Fatalf("%x came back as %x, %v", input, data, err)
		}
	})
}
