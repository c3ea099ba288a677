package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// Table prints aligned columns for people. Call Flush at the end.
type Table struct{ w *tabwriter.Writer }

// NewTable starts a table, with a row of headings if there are any.
func NewTable(w io.Writer, headings ...any) Table {
	t := Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.Row(headings...)
	}
	return t
}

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

// Progress prints a line on standard error.
func Progress(c *cobra.Command, format string, args ...any) { c.PrintErrf(format+"\n", args...) }
