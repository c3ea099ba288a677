package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// A decoder stores the values of one source, as go-toml yields them, in settings.
type decoder struct {
	*loader
	place      func(key string) string
	lines      map[string]int // to report a file's mistakes from the top down
	misencoded bool           // U+FFFD stands for bytes that were not UTF-8
}

func (d decoder) set(s setting, raw any) error {
	if s.isArray() {
		d.forgetElements(s.key)
	}
	d.record(s.key, d.place(s.key))
	switch raw := raw.(type) {
	case map[string]any:
		if s.isTable() {
			return d.setFields(s.key, s.fields(), raw)
		}
	case []any:
		if s.isArray() {
			return d.setElements(s, raw)
		}
	case string:
		if d.misencoded && strings.ContainsRune(raw, utf8.RuneError) {
			return d.fail(s.key, "has a character that is not UTF-8; save the file as UTF-8")
		}
	}
	if cause := s.setScalar(raw); cause != "" {
		return d.fail(s.key, cause)
	}
	return nil
}

func (d decoder) setFields(table string, fields []setting, raw map[string]any) error {
	names := slices.SortedFunc(maps.Keys(raw), func(a, b string) int {
		return cmp.Or(d.lines[joinKey(table, a)]-d.lines[joinKey(table, b)], strings.Compare(a, b))
	})
	for _, name := range names {
		i := slices.IndexFunc(fields, func(s setting) bool { return s.name == name })
		if i < 0 {
			key := joinKey(table, name)
			if _, ok := raw[name].(map[string]any); ok {
				return d.fail(key, "unknown section; "+d.suggestSection(key))
			}
			return d.fail(key, "unknown key; "+d.suggestKey(key))
		}
		if err := d.set(fields[i], raw[name]); err != nil {
			return err
		}
	}
	return nil
}

// setElements replaces the whole array; each element starts from zero.
func (d decoder) setElements(s setting, raw []any) error {
	switch {
	case s.value.Kind() == reflect.Array:
		if len(raw) != s.value.Len() {
			return d.fail(s.key, fmt.Sprintf("has %d values; give exactly %d", len(raw), s.value.Len()))
		}
		s.value.SetZero()
	case len(raw) == 0:
		s.value.SetZero()
	default:
		s.value.Set(reflect.MakeSlice(s.value.Type(), len(raw), len(raw)))
	}
	for i, element := range s.elements() {
		if err := d.set(element, raw[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) fail(key, cause string) error {
	return fmt.Errorf("%s: %s: %s", d.place(key), key, cause)
}

// setScalar stores raw, or returns why it cannot.
func (s setting) setScalar(raw any) (cause string) {
	if s.isDuration() {
		return s.setDuration(raw)
	}
	switch raw := raw.(type) {
	case bool:
		if s.value.Kind() == reflect.Bool {
			s.value.SetBool(raw)
			return ""
		}
	case string:
		if s.value.Kind() == reflect.String {
			s.value.SetString(raw)
			return ""
		}
		// TOML's integers end at 2^63-1, so larger ones travel in quotes.
		if n, err := strconv.ParseUint(raw, 10, 64); err == nil && n > math.MaxInt64 && s.value.CanUint() && !s.value.OverflowUint(n) {
			s.value.SetUint(n)
			return ""
		}
	case int64:
		if s.value.CanFloat() {
			return s.setFloat(float64(raw))
		} else if s.isNumber() {
			return s.setInteger(raw)
		}
	case float64:
		if s.value.CanFloat() {
			return s.setFloat(raw)
		} else if s.isNumber() && raw == math.Trunc(raw) && math.Abs(raw) < 1<<53 {
			return s.setInteger(int64(raw))
		}
	}
	return s.wrongType(raw)
}

func (s setting) setDuration(raw any) (cause string) {
	switch raw := raw.(type) {
	case string:
		if d, err := time.ParseDuration(strings.ReplaceAll(raw, " ", "")); err == nil {
			s.value.SetInt(int64(d))
			return ""
		}
		if n, err := strconv.ParseFloat(raw, 64); err == nil {
			return s.setDuration(n)
		}
	case int64:
		return s.setDuration(float64(raw))
	case float64:
		if math.Abs(raw) < 1e12 {
			return fmt.Sprintf(`%[1]s has no unit; write "%[1]sms" for milliseconds or "%[1]ss" for seconds`, formatFloat(raw, 64))
		}
	}
	return s.wrongType(raw)
}

func (s setting) setFloat(f float64) (cause string) {
	// Narrowing first lets the largest float32 back in, which prints rounded up.
	if s.value.Kind() == reflect.Float32 && !math.IsInf(f, 0) && math.IsInf(float64(float32(f)), 0) {
		return fmt.Sprintf("%v is out of range; use a number from -3.4e38 to 3.4e38", f)
	}
	s.value.SetFloat(f)
	return ""
}

func (s setting) setInteger(n int64) (cause string) {
	spare := 64 - s.value.Type().Bits()
	switch {
	case s.value.CanInt() && s.value.OverflowInt(n):
		return fmt.Sprintf("%d is out of range; use %d to %d", n, int64(math.MinInt64)>>spare, int64(math.MaxInt64)>>spare)
	case s.value.CanInt():
		s.value.SetInt(n)
	case n < 0 || s.value.OverflowUint(uint64(n)):
		return fmt.Sprintf("%d is out of range; use 0 to %d", n, uint64(math.MaxUint64)>>spare)
	default:
		s.value.SetUint(uint64(n))
	}
	return ""
}

func (s setting) wrongType(raw any) string {
	found := "a date or time"
	switch raw := raw.(type) {
	case map[string]any:
		found = "a table"
	case []any:
		found = "an array"
	case malformedArray:
		found = "text that is not a TOML array"
	case string:
		found = "the text " + quoteForMessage(raw)
	case bool, int64, float64:
		found = fmt.Sprint(raw)
	}
	if s.isSecret() {
		found = "another type"
	}
	return fmt.Sprintf("found %s; write %s", found, s.expected())
}

// expected says how to write a value of the setting's type.
func (s setting) expected() string {
	switch {
	case s.isTable():
		return fmt.Sprintf("a table, with its keys under [%s]", withoutIndexes(s.key))
	case s.isTableArray():
		return fmt.Sprintf("an array of tables, each under [[%s]] or as in [{key = 1}]", withoutIndexes(s.key))
	case s.isArray():
		return "an array in square brackets, with commas between values"
	case s.isDuration():
		return `a duration in quotes with a unit (ms, s, m or h), such as "33ms"`
	case s.value.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case s.value.CanFloat():
		return "a number without quotes or commas, such as 1500 or 1.5"
	case s.isNumber():
		return "a whole number without quotes or commas, such as 1500"
	default:
		return "text in straight double quotes"
	}
}

// parseText reads a variable's or flag's text as the value that a file would
// hold. Text that is no such value stays text, for the decoder to refuse.
func (s setting) parseText(text string) any {
	if s.value.Kind() == reflect.String {
		return text
	}
	text = strings.TrimSpace(text)
	if b, err := strconv.ParseBool(text); err == nil && s.value.Kind() == reflect.Bool {
		return b
	}
	var doc map[string]any
	if err := toml.Unmarshal([]byte("v = "+text), &doc); err == nil && len(doc) == 1 {
		return doc["v"]
	}
	if s.isArray() {
		return malformedArray{}
	}
	return text
}

// malformedArray replaces text that is not to be echoed, as it may hold secrets.
type malformedArray struct{}
