package protocol_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// None of the bytes in this file come from the encoders.

type text = json.RawMessage

type value struct {
	Type  text   `json:"type"`
	Value text   `json:"value"`
	Hex   string `json:"hex"`
}

type difference struct {
	Type   text   `json:"type"`
	OldHex string `json:"old_hex"`
	Old    text   `json:"old"`
	Hex    string `json:"hex"`
	New    text   `json:"new"`
}

type invalidValue struct {
	Name   string `json:"name"`
	Type   text   `json:"type"`
	OldHex string `json:"old_hex,omitempty"`
	Hex    string `json:"hex"`
}

const (
	byteType   = `{"type":"uint","size":1}`
	stringType = `{"type":"string","size":0,"max":8}`
	slotType   = `{"type":"struct","size":2,"fields":[{"name":"Item","type":"uint","size":1},{"name":"Count","type":"int","size":1}]}`
)

var (
	aString   = text(stringType)
	someBytes = text(`{"type":"bytes","size":0,"max":6}`)
	anArray   = text(`{"type":"array","size":4,"len":4,"of":` + byteType + `}`)
	aList     = text(`{"type":"list","size":0,"max":4,"of":` + byteType + `}`)
	slots     = text(`{"type":"list","size":0,"max":500,"of":` + slotType + `}`)
	maybeSlot = text(`{"type":"optional","size":0,"max":1,"of":` + slotType + `}`)
	byString  = mapType(stringType)
	byInt     = mapType(`{"type":"int","size":4}`)
)

func mapType(key string) text {
	return text(`{"type":"map","size":0,"max":3,"key":` + key + `,"of":` + byteType + `}`)
}

var values = []value{
	{text(`{"type":"bool","size":1}`), text(`true`), "01"},
	{text(`{"type":"int","size":2}`), text(`-300`), "d704"},
	{text(`{"type":"uint","size":8}`), text(`1099511627776`), "808080808020"},
	{text(`{"type":"float","size":4}`), text(`1.5`), "0000c03f"},
	{text(`{"type":"float","size":8}`), text(`-0.1`), "9a9999999999b9bf"},
	{text(`{"type":"float","size":8,"step":0.25}`), text(`-2.75`), "15"},
	{text(`{"type":"id","size":8}`), text(`"0123456789abcdef"`), "efcdab8967452301"},
	{text(`{"type":"timer","size":8}`), text(`300`), "ac02"},
	{text(`{"type":"text","size":16}`), text(`"Trésor"`), "075472c3a9736f72"},
	{anArray, text(`[0,200]`), "0200c801"},
	{text(`{"type":"struct","size":2,"fields":[{"name":"Z","type":"bool","size":1},{"name":"A","type":"int","size":1}]}`), text(`{"A":-1,"Z":false}`), "0001"},
	{aString, text(`"\ufeff\u0000😀"`), "08" + "efbbbf" + "00" + "f09f9880"},
	{someBytes, text(`"/wAB"`), "03ff0001"},
	{aList, text(`[200,0,0]`), "03" + "c801" + "00" + "00"},
	{aList, text(`[]`), "00"},
	{byInt, text(`{"-2":1,"1":2,"10":3}`), "03" + "0301" + "0202" + "1403"},
	{mapType(`{"type":"id","size":8}`), text(`{"00000000000000ff":1,"8000000000000000":2}`), "02" + "ff0000000000000001" + "000000000000008002"},
	{byString, text(`{"b":1,"\uff21":2,"😀":3}`), "03" + "016201" + "03efbca102" + "04f09f988003"},
	{maybeSlot, text(`null`), "00"},
	{maybeSlot, text(`{"Count":0,"Item":0}`), "01" + "0000"},
	{text(`{"type":"quaternion","size":16}`), text(`null`), "00"},
}

var differences = []difference{
	{aString, "026869", text(`"hi"`), "03686579", text(`"hey"`)},
	{text(slotType), "0704", text(`{"Item":7,"Count":2}`), "0201" + "00", text(`{"Item":7,"Count":-1}`)},
	{anArray, "0105", text(`[5]`), "0100" + "0d09" + "00", text(`[0,0,0,9]`)},
	{
		slots, "03" + "0702" + "0802" + "0902", text(`[{"Item":7,"Count":1},{"Item":8,"Count":1},{"Item":9,"Count":1}]`),
		"05020400" + "0b" + "00", text(`[{"Item":7,"Count":1},{"Item":8,"Count":2}]`),
	},
	{aList, "0401020304", text(`[1,2,3,4]`), "03" + "03" + "00", text(`[3,4]`)},
	{aList, "020102", text(`[1,2]`), "0209" + "0e08" + "00", text(`[9,1,2,8]`)},
	{byString, "02" + "016101" + "016302", text(`{"a":1,"c":2}`), "030161" + "02016207" + "01016309" + "00", text(`{"b":7,"c":9}`)},
	{maybeSlot, "00", text(`null`), "02" + "0702", text(`{"Item":7,"Count":1}`)},
	{maybeSlot, "010702", text(`{"Item":7,"Count":1}`), "01" + "010800", text(`{"Item":8,"Count":1}`)},
	{maybeSlot, "010702", text(`{"Item":7,"Count":1}`), "03", text(`null`)},
	{someBytes, "0401020304", text(`"AQIDBA=="`), "01" + "02" + "03090909", text(`"AQkJCQQ="`)},
	{text(`{"type":"quaternion","size":16}`), "020102", text(`null`), "03030405", text(`null`)},
}

var invalidValues = []invalidValue{
	{"a string that is not UTF-8", aString, "", "01ff"},
	{"a string with a surrogate", aString, "", "03eda080"},
	{"a string of too many bytes, though few letters", aString, "", "0a" + "c3a9c3a9c3a9c3a9c3a9"},
	{"too many bytes", someBytes, "", "0700000000000000"},
	{"too many items", aList, "", "050000000000"},
	{"more items than there are bytes", slots, "", "f403"},
	{"keys out of order", byInt, "", "02" + "0201" + "0301"},
	{"a key twice", byString, "", "02" + "016101" + "016102"},
	{"an optional of 2", maybeSlot, "", "0200000000"},
	{"a field that the struct lacks", text(slotType), "0000", "030000"},
	{"an insertion in an array", anArray, "00", "020100"},
	{"the removal of an item that is not there", aList, "0101", "0700"},
	{"an insertion beyond the end", aList, "0101", "0a0100"},
	{"an insertion in a full list", aList, "0401020304", "020100"},
	{"an insertion of a key that is there", byString, "01016101", "0201610200"},
	{"a change of a key that is not there", byString, "01016101", "0101620200"},
	{"a change of an empty optional", maybeSlot, "00", "0100"},
	{"the removal of bytes beyond the end", someBytes, "020102", "010200"},
}

// decode reads a value of a type, or a difference from old.
func decode(t *testing.T, described text, old []byte, hex string) (typ *schema.Type, packed []byte, err error) {
	t.Helper()
	must(t, json.Unmarshal(described, &typ))
	must(t, typ.Arrange())
	r := codec.NewReader(unhex(t, hex))
	if old == nil {
		packed = typ.ReadWire(&r, nil, world.MaxMessageBytes)
	} else {
		packed = typ.ReadDiff(&r, nil, old, world.MaxMessageBytes)
	}
	return typ, packed, r.Finish()
}

// wantValue is decode for bytes that must mean want.
func wantValue(t *testing.T, described text, old []byte, hex string, want text) (typ *schema.Type, packed []byte, meant any) {
	t.Helper()
	typ, packed, err := decode(t, described, old, hex)
	must(t, err)
	numbers := json.NewDecoder(bytes.NewReader(want))
	numbers.UseNumber()
	must(t, numbers.Decode(&meant))
	if got := toJSON(t, typ.Value(packed, 0)); got != toJSON(t, meant) {
		t.Errorf("%s was read as %s, want %s", hex, got, want)
	}
	return typ, packed, meant
}

func TestValuesHaveTheirVectorsBytes(t *testing.T) { onEachRelease(t, checkValues) }

func checkValues(t *testing.T, v vectors) {
	for _, c := range v.Values {
		typ, _, meant := wantValue(t, c.Type, nil, c.Hex, c.Value)
		written, err := typ.AppendValue(nil, meant, true)
		must(t, err)
		if got := hex.EncodeToString(typ.AppendWire(nil, written)); got != c.Hex {
			t.Errorf("%s was written as %s, want %s", c.Value, got, c.Hex)
		}
	}
	for _, c := range v.Differences {
		_, old, _ := wantValue(t, c.Type, nil, c.OldHex, c.Old)
		wantValue(t, c.Type, old, c.Hex, c.New)
	}
	for _, c := range v.InvalidValues {
		var old []byte
		var err error
		if c.OldHex != "" {
			_, old, err = decode(t, c.Type, nil, c.OldHex)
			must(t, err)
		}
		if _, _, err = decode(t, c.Type, old, c.Hex); err == nil {
			t.Errorf("%s was accepted", c.Name)
		}
	}
}
