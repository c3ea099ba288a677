package config

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// literal writes the value as TOML on one line, with secrets redacted.
func (s setting) literal() string {
	var parts []string
	switch v := s.value; {
	case s.isTable():
		for _, f := range s.fields() {
			if !f.isPlaceholder() {
				parts = append(parts, f.name+" = "+f.literal())
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case s.isArray():
		for _, element := range s.elements() {
			parts = append(parts, element.literal())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case s.isDuration():
		return quote(formatDuration(time.Duration(v.Int())))
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint() && v.Uint() > math.MaxInt64: // beyond TOML's integers
		return quote(strconv.FormatUint(v.Uint(), 10))
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return formatFloat(v.Float(), v.Type().Bits())
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	default:
		return quote(s.shownText())
	}
}

// header returns the line that opens a table or an element of an array of them.
func (s setting) header() string {
	if s.isArray() {
		return "[[" + withoutIndexes(s.key) + "]]"
	}
	return "[" + withoutIndexes(s.key) + "]"
}

// formatFloat writes 24000 rather than 2.4e+04, in digits that read back exactly.
func formatFloat(f float64, bits int) string {
	if size := math.Abs(f); size == 0 || size >= 1e-6 && size < 1e15 {
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
	return strings.ToLower(strconv.FormatFloat(f, 'e', -1, bits))
}

// formatDuration writes 2m rather than 2m0s.
func formatDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// quote writes a TOML basic string; Go's escapes are not all valid in one.
func quote(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r == '\n':
			b.WriteString(`\n`)
		case unicode.IsControl(r):
			fmt.Fprintf(&b, `\u%04X`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}
