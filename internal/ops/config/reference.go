package config

import (
	"fmt"
	"io"
	"strings"
)

// Reference writes a Markdown table of keys, defaults and meanings for each
// section, under a third-level heading.
func Reference(w io.Writer, game any) error {
	c := Default()
	all, err := sections(&c, game)
	if err != nil {
		return err
	}
	tables := make([]string, len(all))
	for i, section := range all {
		tables[i] = referenceTable(section)
	}
	_, err = io.WriteString(w, strings.Join(tables, "\n"))
	return err
}

func referenceTable(section setting) string {
	cell := strings.NewReplacer("|", `\|`).Replace
	var b strings.Builder
	fmt.Fprintf(&b, "### `%s`\n\n%s\n\n| Key | Default | Meaning |\n|---|---|---|\n", section.header(), section.meaning())
	for _, s := range declared(section.fields()) {
		if !s.isTable() {
			key := strings.TrimPrefix(s.key, section.key+".")
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", key, cell(s.referenceDefault()), cell(s.meaning()))
		}
	}
	return b.String()
}

func (s setting) referenceDefault() string {
	switch {
	case s.isTableArray() && s.value.Len() == 1:
		return "1 table"
	case s.isTableArray() && s.value.Len() > 1:
		return fmt.Sprintf("%d tables", s.value.Len())
	default:
		return "`" + s.literal() + "`"
	}
}
