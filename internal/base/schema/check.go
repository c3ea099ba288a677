package schema

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

var (
	errBool     = errors.New("a bool is neither 0 nor 1")
	errKeyOrder = errors.New("the keys of a map are out of order, or one is there twice")
)

// Check reports the first part of a value that could not be sent or saved: a float that is not
// within Limit, a text that is not UTF-8, or a length over its ceiling. data may be any bytes.
func (t *Type) Check(data []byte) error {
	r := codec.NewReader(data)
	if err := t.check(&r); err != nil {
		return err
	}
	return r.Finish()
}

// ReadPacked reads a value that passes Check, in the reader's memory. It returns zero otherwise.
func (t *Type) ReadPacked(r *codec.Reader) []byte {
	start := *r
	if err := t.check(r); err != nil {
		r.Fail(err)
		return t.Zero()
	}
	return start.Take(start.Len() - r.Len())
}

func (t *Type) check(r *codec.Reader) error {
	switch {
	case !t.checked || t.least == 0:
		r.Take(t.least)
		return r.Err()
	case t.Base == Struct:
		for i := range t.Fields {
			if err := t.Fields[i].check(r); err != nil {
				return fmt.Errorf("field %s: %w", t.Fields[i].Name, err)
			}
		}
		return nil
	case t.Base.HasItems():
		return t.checkItems(r)
	case t.variable:
		content := r.Take(readCount(r))
		if r.Err() != nil {
			return r.Err()
		}
		return t.checkText(content)
	}
	switch value := r.Take(t.Size); {
	case r.Err() != nil:
		return r.Err()
	case t.Base == Bool && value[0] > 1:
		return errBool
	case t.Base == Float && !t.AnyFloat && !InRange(t.Float(value)):
		return errRange(t.Float(value))
	case t.Base == Text && !utf8.Valid(TextIn(value)):
		return errors.New("the text is not UTF-8")
	}
	return nil
}

// readCount refuses a varint that is longer than it need be, so that a value has one packed form.
func readCount(r *codec.Reader) int {
	before := r.Len()
	n := r.Uvarint()
	if size := before - r.Len(); n > maxPackedBytes || r.Err() == nil && size > 1 && n>>(7*(size-1)) == 0 {
		r.Fail(errors.New("a length is malformed"))
		return 0
	}
	return int(n)
}

func (t *Type) checkItems(r *codec.Reader) error {
	n := t.Len
	if t.Base != Array {
		if n = readCount(r); n > t.Max {
			return t.errCount(uint64(n))
		}
	}
	if !t.item.checked && t.Base != Map {
		r.Take(n * t.item.least)
		return r.Err()
	}
	var last []byte
	for i := range n {
		start := *r
		if err := t.item.check(r); err != nil {
			return t.errItem(i, err)
		}
		item := start.Take(start.Len() - r.Len())
		if t.Base == Map && i > 0 && t.Key.compare(last, item) >= 0 {
			return errKeyOrder
		}
		last = item
	}
	return r.Err()
}

// checkText checks the content of a text, a string or a byte string.
func (t *Type) checkText(text []byte) error {
	switch {
	case t.Base == Text && (len(text) > t.Size || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0):
		return fmt.Errorf("a text must be at most %d bytes of UTF-8 without a zero byte", t.Size)
	case t.Base != Text && len(text) > t.Max:
		return fmt.Errorf("it has %d bytes, and the most is %d (the tag max sets that)", len(text), t.Max)
	case t.Base == String && !utf8.Valid(text):
		return errors.New("the string is not UTF-8: use []byte for other data")
	}
	return nil
}

func (t *Type) errCount(n uint64) error {
	if t.Base == Array {
		return fmt.Errorf("%d items do not fit in an array of %d", n, t.Len)
	}
	return fmt.Errorf("it has %d items, and the most is %d (the tag max sets that)", n, t.Max)
}

func (t *Type) errItem(i int, err error) error {
	if t.Base == Optional {
		return err
	}
	return fmt.Errorf("item %d: %w", i, err)
}

// capacity returns the most items that a value can have.
func (t *Type) capacity() int {
	if t.Base == Array {
		return t.Len
	}
	return t.Max
}
