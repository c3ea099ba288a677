package config

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	commentWidth = 80
	preamble     = "Every key is optional. A variable named WORLDMESH_<SECTION>_<KEY> overrides this file, and a flag overrides both."
)

// Print writes a commented TOML file that Load reads back to the same values,
// but for secrets, which appear only as commented-out placeholders.
func Print(w io.Writer, c Config, game any) error {
	all, err := sections(&c, game)
	if err != nil {
		return err
	}
	var b strings.Builder
	printComment(&b, preamble)
	for _, section := range all {
		printTable(&b, section.header(), section, true)
	}
	_, err = io.WriteString(w, b.String())
	return err
}

func printTable(b *strings.Builder, header string, table setting, comments bool) {
	b.WriteString("\n")
	if comments {
		printComment(b, table.meaning())
	}
	b.WriteString(header + "\n")

	// TOML wants a table's own keys before any table inside it.
	var nested []setting
	for _, s := range table.fields() {
		if s.isTable() || s.isTableArray() && s.value.Len() > 0 {
			nested = append(nested, s)
			continue
		}
		if comments {
			printComment(b, s.meaning())
		}
		if s.isPlaceholder() {
			b.WriteString("# ")
		}
		fmt.Fprintf(b, "%s = %s\n", s.name, s.literal())
	}
	for _, s := range nested {
		if s.isTable() {
			printTable(b, s.header(), s, comments)
			continue
		}
		for i, element := range s.elements() {
			printTable(b, s.header(), element, comments && i == 0)
		}
	}
}

// isPlaceholder reports whether a printed file must leave the key unset.
func (s setting) isPlaceholder() bool {
	if s.tag.Get("secret") == "url" {
		return slices.ContainsFunc(scalars([]setting{s}), setting.holdsSecret)
	}
	return s.isSecret()
}

func printComment(b *strings.Builder, text string) {
	line := "#"
	for word := range strings.FieldsSeq(text) {
		if line != "#" && len(line)+1+len(word) > commentWidth {
			b.WriteString(line + "\n")
			line = "#"
		}
		line += " " + word
	}
	if line != "#" {
		b.WriteString(line + "\n")
	}
}

// meaning returns the doc tag, followed by what the other tags say.
func (s setting) meaning() string {
	text := s.tag.Get("doc")
	if limits := s.limits(); limits != "" {
		text += " Allowed: " + limits + "."
	}
	if s.tag.Get("secret") == "url" {
		text += " Its credentials are never shown."
	} else if s.isSecret() {
		text += " A secret, never shown."
	}
	return strings.Join(strings.Fields(text), " ")
}

// Values returns the settings by section and key, ready for encoding as JSON.
// Durations are text, and a secret that is set reads "REDACTED". A game that
// Load would refuse for its type is left out.
func Values(c Config, game any) map[string]any {
	all, err := sections(&c, game)
	if err != nil {
		return Values(c, nil)
	}
	return plainTable(all)
}

func plainTable(fields []setting) map[string]any {
	table := make(map[string]any, len(fields))
	for _, s := range fields {
		table[s.name] = s.plain()
	}
	return table
}

func (s setting) plain() any {
	switch v := s.value; {
	case s.isTable():
		return plainTable(s.fields())
	case s.isArray():
		list := make([]any, v.Len())
		for i, element := range s.elements() {
			list[i] = element.plain()
		}
		return list
	case s.isDuration():
		return formatDuration(time.Duration(v.Int()))
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		f, _ := strconv.ParseFloat(s.literal(), 64) // so that a float32 0.1 stays 0.1
		return f
	case v.Kind() == reflect.Bool:
		return v.Bool()
	default:
		return s.shownText()
	}
}
