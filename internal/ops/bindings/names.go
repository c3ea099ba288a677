package bindings

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// words is a name in the parts that each language joins in its own way.
type words []string

// split takes "pick up", "pickUp" and "pick_up" for the same two words, and "MaxHPGain" for three.
func split(name string) (w words) {
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		runes, start := []rune(part), 0
		for i := 1; i < len(runes); i++ {
			lowerFollows := i+1 < len(runes) && unicode.IsLower(runes[i+1])
			if unicode.IsUpper(runes[i]) && (!unicode.IsUpper(runes[i-1]) || lowerFollows) {
				w, start = append(w, string(runes[start:i])), i
			}
		}
		w = append(w, string(runes[start:]))
	}
	if len(w) == 0 { // a name such as "+" goes by its characters' numbers
		for _, r := range name {
			w = append(w, fmt.Sprintf("u%04x", r))
		}
	}
	return w
}

func (w words) with(more ...string) words { return slices.Concat(w, more) }

func (w words) pascal() string {
	var b strings.Builder
	for _, word := range w {
		runes := []rune(word)
		runes[0] = unicode.ToUpper(runes[0])
		b.WriteString(string(runes))
	}
	return identifier(b.String(), lastUTF16, "N")
}

func (w words) snake() string {
	return identifier(strings.ToLower(strings.Join(w, "_")), unicode.MaxASCII, "n")
}

// lastUTF16 is the last letter that C# takes in a name.
const lastUTF16 = 0xffff

// identifier spells out the letters after last, and puts lead before a first digit.
func identifier(name string, last rune, lead string) string {
	var b strings.Builder
	for i, r := range name {
		switch {
		case r > last:
			fmt.Fprintf(&b, "u%04x", r)
		case i == 0 && unicode.IsDigit(r):
			b.WriteString(lead + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// scope holds the names that must differ from each other in the generated code.
type scope struct {
	out      *source
	reserved []string
	owners   map[string]string
}

// newScope takes the names that the language or the generated code has for itself, with spaces between them.
func (s *source) newScope(reserved ...string) *scope {
	return &scope{out: s, reserved: strings.Fields(strings.Join(reserved, " ")), owners: map[string]string{}}
}

// claim returns the name for what: the wanted one, with an underscore after it if it is reserved. Two parts of the game
// that want one name are an error, since numbering them would swap them when the game reorders them.
func (s *scope) claim(name, what string) string {
	for slices.Contains(s.reserved, name) {
		name += "_"
	}
	if owner, taken := s.owners[name]; taken {
		s.out.failf("%s and %s would both be named %s: rename one of them", owner, what, name)
	}
	s.owners[name] = what
	return name
}

// isPlain reports whether a character means only itself in the strings and comments of all the languages.
func isPlain(r rune) bool { return r >= ' ' && r <= '~' && !strings.ContainsRune(`"\*?<&`, r) }

// quote returns a string literal of TypeScript and C#.
func quote(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if isPlain(rune(unit)) {
			b.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return `"` + b.String() + `"`
}

// quoteC returns a string literal of C that is UTF-8 whatever the compiler's character set.
func quoteC(text string) string {
	var b strings.Builder
	for _, c := range []byte(string([]rune(text))) { // invalid UTF-8 is replaced, as in the description
		if isPlain(rune(c)) {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, `\%03o`, c)
		}
	}
	return `"` + b.String() + `"`
}
