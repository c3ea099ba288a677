package fieldtable

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// What one line holds of a long string, and of a byte string.
const (
	charactersPerLine = 64
	bytesPerLine      = 16
)

// scalar returns the lines of a value that has no parts.
func scalar(base schema.Base, value any) []string {
	if base == schema.Bytes {
		return byteLines(value)
	}
	text := fmt.Sprint(value)
	switch {
	case base == schema.Text || base == schema.String:
		return textLines(text)
	case base == schema.ID && text == ident.ID(0).String():
		text = "none"
	case base == schema.Float:
		f, _ := strconv.ParseFloat(text, 64) // it was a number
		text = Number(f)
	case base == schema.Timer && text == "0":
		text = "stopped"
	case base == schema.Timer && text == "1":
		text += " tick left"
	case base == schema.Timer:
		text += " ticks left"
	}
	return []string{text}
}

func textLines(text string) []string {
	characters := []rune(text)
	if len(characters) <= charactersPerLine {
		return []string{strconv.Quote(text)}
	}
	lines := []string{fmt.Sprintf("%d bytes of text", len(text))}
	for line := range slices.Chunk(characters, charactersPerLine) {
		lines = append(lines, strconv.Quote(string(line)))
	}
	return lines
}

func byteLines(value any) []string {
	data, _ := value.([]byte)
	if text, ok := value.(string); ok {
		data, _ = base64.StdEncoding.DecodeString(text) // as the server's encoding/json wrote it
	}
	summary := count(len(data), "byte", "bytes")
	if len(data) == 0 {
		return []string{summary}
	}
	if len(data) <= bytesPerLine {
		return []string{fmt.Sprintf("%s: % x", summary, data)}
	}
	lines := []string{summary}
	for at := 0; at < len(data); at += bytesPerLine {
		lines = append(lines, fmt.Sprintf("%04x: % x", at, data[at:min(at+bytesPerLine, len(data))]))
	}
	return lines
}

// Number keeps three decimals, or three digits of what would otherwise pass for zero.
func Number(v float64) string {
	switch {
	case v == 0:
		return "0"
	case math.Abs(v) < 0.001:
		return strconv.FormatFloat(v, 'g', 3, 64)
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(v, 'f', 3, 64), "0"), ".")
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
