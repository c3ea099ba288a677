package browsertest

import (
	"fmt"
	"strings"
	"testing"
)

// witness takes the place of a test that is meant to fail.
type witness struct {
	testing.TB
	errors chan string
}

func (w witness) Errorf(format string, args ...any) { w.errors <- fmt.Sprintf(format, args...) }

func TestErrorsOfThePageFailTheTest(t *testing.T) {
	w := witness{t, make(chan string, 8)}
	page := Start(w)
	page.AllowErrors("expected")
	page.Eval(`console.log("chatter"); console.error("expected"); console.error("logged")`, nil)
	page.Eval(`setTimeout(() => { throw new Error("thrown") })`, nil)
	page.UntilFunc("two errors are reported", func() bool { return len(w.errors) >= 2 })
	for _, want := range []string{"logged", "thrown"} {
		if got := <-w.errors; !strings.Contains(got, want) {
			t.Errorf("the report is %q, want one of %q", got, want)
		}
	}
}
