package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// Table prints aligned columns for people. Call Flush at the end.
type Table struct{ w *tabwriter.Writer }

// NewTable starts a table.
func NewTable(w io.Writer) Table { return Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// Row adds a row. Control characters in a cell are shown escaped, so that no player's text can
// drive the terminal.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Printable(fmt.Sprint(cell))
	}
	_, _ = fmt.Fprintln(t.w, strings.Join(texts, "\t")) // Flush reports a failure
}

// Flush prints the table.
func (t Table) Flush() error { return t.w.Flush() }

// Printable escapes whatever in text is not a visible character or a plain space.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			quoted := strconv.QuoteRune(r)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return b.String()
}

// PrintJSON prints a value as one line of JSON. Whatever Printable would escape is escaped there too.
func PrintJSON(c *cobra.Command, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	line := make([]byte, 0, len(data)+1)
	for _, r := range string(data) {
		if strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err = c.OutOrStdout().Write(append(line, '\n'))
	return err
}

// Progress prints a line on standard error.
func Progress(c *cobra.Command, format string, args ...any) { c.PrintErrf(format+"\n", args...) }

// Report prints a command's result: as JSON if the user asked for that, and otherwise as the table that fill makes.
func Report(c *cobra.Command, result any, fill func(Table)) error {
	if JSON(c) {
		return PrintJSON(c, result)
	}
	table := NewTable(c.OutOrStdout())
	fill(table)
	return table.Flush()
}

// Counter returns what tells the user how far a long run has got, every few seconds. format takes done and total.
func Counter(c *cobra.Command, format string) func(done, total int) {
	const every = 2 * time.Second
	told := time.Now()
	return func(done, total int) {
		if done <= total && time.Since(told) >= every {
			Progress(c, format, done, total)
			told = time.Now()
		}
	}
}
