// Package backup writes one moment of a world to a file, and such a file to a store, in bounded memory.
//
// The file is "WMBACKUP", a format byte, and frames. A frame is a byte for its type, and its payload
// after a length. The header comes first, then the chunks of a checkpoint, the rows, the characters and the
// accounts, then the summary. The SHA-256 of all that ends the file.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	magic = "WMBACKUP"
	// Format is the version of the layout.
	Format = 1
)

// The types of frame. A chunk is its name and its data. A batch of rows, characters or accounts is their
// number, and then each one's key and value, compressed together. A row's key follows the byte of its partition.
// A failure is text, and ends the stream.
const (
	headerFrame     = 'H'
	chunkFrame      = 'K'
	rowsFrame       = 'R'
	charactersFrame = 'C'
	accountsFrame   = 'A'
	summaryFrame    = 'S'
	failureFrame    = 'F'
)

// Header is what a backup has besides its records. It is a plain value.
type Header struct {
	Game  string    `json:"game"`
	World string    `json:"world"`
	Taken time.Time `json:"taken"`
	// Fingerprint is that of the login secret, and Secret is the secret if the server generated it.
	Fingerprint string              `json:"fingerprint"`
	Secret      []byte              `json:"secret,omitempty"`
	Checkpoint  checkpoint.Manifest `json:"checkpoint"`
	// Records is about how many chunks, characters and accounts follow.
	Records int `json:"records"`
}

// Summary says what a backup holds. It is a plain value.
type Summary struct {
	Tick world.Tick `json:"tick"`
	// Characters includes those in the world, and the Damaged ones, which the store could not read.
	Characters int `json:"characters"`
	Damaged    int `json:"damaged"`
}

// frameWriter is for one goroutine.
type frameWriter struct {
	to  io.Writer
	sum hash.Hash
}

func (w frameWriter) write(data []byte) error {
	w.sum.Write(data)
	_, err := w.to.Write(data)
	return err
}

func (w frameWriter) frame(kind byte, payload []byte) error {
	return w.write(codec.AppendBytes([]byte{kind}, payload))
}

func (w frameWriter) json(kind byte, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.frame(kind, text)
}

// ErrNotWhole refuses what is not a backup as it was written.
var ErrNotWhole = errors.New("not a whole backup")

// Is reports whether a file begins as a backup does.
func Is(file io.Reader) bool {
	start := make([]byte, len(magic))
	_, err := io.ReadFull(file, start)
	return err == nil && string(start) == magic
}

// Failure is why a server has broken a backup off.
type Failure string

func (f Failure) Error() string { return string(f) }

// Check reads a backup to its end, and returns an error unless it is whole. progress is told how many
// records have been read, of about how many.
func Check(file io.Reader, progress func(done, total int)) (Header, Summary, error) {
	return read(file, progress, func(byte, []byte) error { return nil })
}

// read calls visit with each frame of records, before it can know whether the file is whole.
func read(file io.Reader, progress func(done, total int), visit func(kind byte, payload []byte) error) (h Header, s Summary, err error) {
	r := &frameReader{from: bufio.NewReader(file), sum: sha256.New()}
	if err := r.begin(); err != nil {
		return h, s, err
	}
	for done, first := 0, true; ; first = false {
		kind, payload, err := r.next()
		switch {
		case err != nil:
			return h, s, err
		case kind == failureFrame:
			return h, s, Failure(payload)
		case first && kind == headerFrame && json.Unmarshal(payload, &h) == nil && len(h.Checkpoint.Nodes) > 0:
			continue
		case first:
			return h, s, errDamaged
		case kind == summaryFrame && json.Unmarshal(payload, &s) == nil:
			return h, s, r.end()
		case kind == chunkFrame:
			done++
		case kind == rowsFrame || kind == charactersFrame || kind == accountsFrame:
			count, _ := binary.Uvarint(payload)
			done += int(min(count, batchSize))
		default:
			return h, s, errDamaged
		}
		if err := visit(kind, payload); err != nil {
			return h, s, err
		}
		progress(done, max(done, h.Records))
	}
}

var (
	errDamaged = fmt.Errorf("%w: it is damaged", ErrNotWhole)
	errCut     = fmt.Errorf("%w: it is cut short or damaged", ErrNotWhole)
)

// frameReader is for one goroutine.
type frameReader struct {
	from    *bufio.Reader
	sum     hash.Hash
	payload bytes.Buffer
	// failure is that of the file itself, as opposed to its content.
	failure error
}

// Read adds what it reads to the sum.
func (r *frameReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	if r.sum.Write(into[:n]); err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

func (r *frameReader) ReadByte() (byte, error) {
	var one [1]byte
	_, err := io.ReadFull(r, one[:])
	return one[0], err
}

// unless returns the file's own failure, if it has one.
func (r *frameReader) unless(verdict error) error {
	if r.failure != nil {
		return r.failure
	}
	return verdict
}

func (r *frameReader) begin() error {
	if !Is(r) {
		return r.unless(fmt.Errorf("%w: it does not begin as one", ErrNotWhole))
	}
	format, err := r.ReadByte()
	if err != nil {
		return r.unless(errCut)
	} else if format != Format {
		return fmt.Errorf("%w of format %d, which this build reads: it has format %d", ErrNotWhole, Format, format)
	}
	return nil
}

// next returns a payload that is valid until the next call. It allocates for what is there, and not for
// what a length claims.
func (r *frameReader) next() (kind byte, payload []byte, err error) {
	var size uint64
	if kind, err = r.ReadByte(); err == nil {
		size, err = binary.ReadUvarint(r)
	}
	if err == nil && size > maxFrameBytes {
		return 0, nil, errDamaged
	}
	if r.payload.Reset(); err == nil {
		_, err = io.CopyN(&r.payload, r, int64(size))
	}
	if err != nil {
		return 0, nil, r.unless(errCut)
	}
	return kind, r.payload.Bytes(), nil
}

func (r *frameReader) end() error {
	want := r.sum.Sum(nil)
	got, _ := io.ReadAll(io.LimitReader(r, sha256.Size+1))
	switch {
	case len(got) < len(want):
		return r.unless(errCut)
	case !bytes.Equal(got, want):
		return errDamaged
	}
	return r.failure
}
