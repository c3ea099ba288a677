package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// A stored record is a format version, the data, and the xxhash of both, with
// numbers in little-endian order. Later formats must keep this frame: it is
// what tells a newer record from a damaged one.
const (
	formatVersion = 1
	versionBytes  = 2
	checksumBytes = 8
)

var errDamaged = errors.New("the record is damaged; restore it from a backup")

func seal(data []byte) []byte {
	record := make([]byte, 0, versionBytes+len(data)+checksumBytes)
	record = binary.LittleEndian.AppendUint16(record, formatVersion)
	record = append(record, data...)
	return binary.LittleEndian.AppendUint64(record, xxhash.Sum64(record))
}

// unseal returns the data of a record, sharing its memory.
func unseal(record []byte) ([]byte, error) {
	end := len(record) - checksumBytes
	if end < versionBytes || xxhash.Sum64(record[:end]) != binary.LittleEndian.Uint64(record[end:]) {
		return nil, errDamaged
	}
	switch version := binary.LittleEndian.Uint16(record); {
	case version > formatVersion:
		return nil, fmt.Errorf("the record has format %d and this build reads format %d; upgrade the server", version, formatVersion)
	case version < formatVersion:
		return nil, errDamaged
	}
	return record[versionBytes:end:end], nil
}
