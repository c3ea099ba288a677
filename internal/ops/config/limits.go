package config

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// check returns why a single value breaks its tags, or "".
func (s setting) check() (cause string) {
	if s.value.Kind() == reflect.String {
		return s.checkText()
	}
	if s.value.CanFloat() && (math.IsNaN(s.value.Float()) || math.IsInf(s.value.Float(), 0)) {
		return s.literal() + " is not allowed; use a finite number"
	}
	low, hasLow := s.compareTo(s.tag.Get("min"))
	above, hasAbove := s.compareTo(s.tag.Get("above"))
	high, hasHigh := s.compareTo(s.tag.Get("max"))
	if hasLow && low < 0 || hasAbove && above <= 0 || hasHigh && high > 0 {
		return fmt.Sprintf("%s is out of range; make it %s", s.literal(), s.limits())
	}
	return ""
}

func (s setting) checkText() (cause string) {
	text := s.value.String()
	if choices := strings.Fields(s.tag.Get("oneof")); len(choices) > 0 && !slices.Contains(choices, text) {
		if s.isSecret() {
			return "the value is not allowed; use one that the game knows"
		}
		return fmt.Sprintf("%s is not allowed; use %s", quoteForMessage(text), s.limits())
	}
	// "C:\temp\new" is valid TOML, with a tab and a line break in it. A game
	// may want such text; the server's own keys never do.
	if !strings.HasPrefix(s.key, gameSection+".") && strings.ContainsFunc(text, unicode.IsControl) {
		return `has a line break or other control character; remove it, or if a backslash made it, use single quotes, as in 'C:\temp'`
	}
	return ""
}

// compareTo compares the value with a tag's bound, read as the value's own type.
func (s setting) compareTo(bound string) (order int, ok bool) {
	switch {
	case s.isDuration():
		d, err := time.ParseDuration(bound)
		return cmp.Compare(s.value.Int(), int64(d)), err == nil
	case s.value.CanInt():
		n, err := strconv.ParseInt(bound, 10, 64)
		return cmp.Compare(s.value.Int(), n), err == nil
	case s.value.CanUint():
		n, err := strconv.ParseUint(bound, 10, 64)
		return cmp.Compare(s.value.Uint(), n), err == nil
	case s.value.CanFloat():
		f, err := strconv.ParseFloat(bound, s.value.Type().Bits())
		return cmp.Compare(s.value.Float(), f), err == nil
	}
	return 0, false
}

// limits says in words what the tags allow, or "" if they allow anything.
func (s setting) limits() string {
	if choices := strings.Fields(s.tag.Get("oneof")); len(choices) > 0 && !s.isSecret() {
		for i, choice := range choices {
			choices[i] = quote(choice)
		}
		return orList(choices)
	}
	if low, high := s.tag.Get("min"), s.tag.Get("max"); low != "" && high != "" {
		return "from " + low + " to " + high
	}
	var parts []string
	for _, bound := range [][2]string{{"above", "above "}, {"min", "at least "}, {"max", "at most "}} {
		if text := s.tag.Get(bound[0]); text != "" {
			parts = append(parts, bound[1]+text)
		}
	}
	return strings.Join(parts, " and ")
}

func orList(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " or " + items[len(items)-1]
}
