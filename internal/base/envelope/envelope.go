// Package envelope frames each record that the store keeps.
//
// An envelope is a format version, the data, and the xxhash of both, with numbers in little-endian
// order. Later formats must keep this frame: it is what tells a newer record from a damaged one.
package envelope

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

const (
	// Format is the version of the envelope and of the store's own records.
	Format        = 1
	versionBytes  = 2
	checksumBytes = 8
)

// ErrDamaged refuses a record that is not as it was written.
var ErrDamaged = errors.New("the record is damaged; restore it from a backup")

// Seal returns a new record that holds data.
func Seal(data []byte) []byte {
	record := make([]byte, 0, versionBytes+len(data)+checksumBytes)
	record = binary.LittleEndian.AppendUint16(record, Format)
	record = append(record, data...)
	return binary.LittleEndian.AppendUint64(record, xxhash.Sum64(record))
}

// Unseal returns the data of a record, sharing its memory.
func Unseal(record []byte) ([]byte, error) {
	end := len(record) - checksumBytes
	if end < versionBytes || xxhash.Sum64(record[:end]) != binary.LittleEndian.Uint64(record[end:]) {
		return nil, ErrDamaged
	}
	switch version := binary.LittleEndian.Uint16(record); {
	case version > Format:
		return nil, fmt.Errorf("the record has format %d and this build reads format %d; upgrade the server", version, Format)
	case version < Format:
		return nil, ErrDamaged
	}
	return record[versionBytes:end:end], nil
}
