package cli

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// Bar returns what shows on standard error how far a long run has got, and what clears that away.
// Where that is no terminal, it prints a line every few seconds. what names the things counted.
func Bar(c *cobra.Command, what string) (show func(done, total int), hide func()) {
	if file, is := c.ErrOrStderr().(*os.File); !is || !term.IsTerminal(int(file.Fd())) {
		return Counter(c, "%d of %d "+what), func() {}
	}
	const width, every, clearLine = 30, 100 * time.Millisecond, "\r\x1b[K"
	var shown time.Time
	return func(done, total int) {
		if time.Since(shown) >= every {
			full := width * min(done, total) / max(total, 1)
			c.PrintErrf("%s[%s%s] %d of %d %s", clearLine, strings.Repeat("#", full), strings.Repeat(" ", width-full), done, total, what)
			shown = time.Now()
		}
	}, func() { c.PrintErr(clearLine) }
}
