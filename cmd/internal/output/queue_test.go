package output

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// reader takes lines once it is let go, unless it is broken.
type reader struct {
	strings.Builder
	letGo  chan struct{}
	broken bool
}

func (r *reader) Write(text []byte) (int, error) {
	if <-r.letGo; r.broken {
		return 0, io.ErrClosedPipe
	}
	return r.Builder.Write(text)
}

func start() (*reader, *Queue) {
	r := &reader{letGo: make(chan struct{})}
	return r, NewQueue(r, func(n uint64) []byte { return fmt.Appendf(nil, "%d dropped\n", n) })
}

func TestAStalledReaderHoldsUpNobodyAndLearnsWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, q := start()
		var want strings.Builder
		const size, fit, extra = 1024, 1 + capacity/1024, 7
		for i := range fit + extra {
			text := fmt.Sprintf("%*d\n", size-1, i)
			_, _ = io.WriteString(q, text)
			if synctest.Wait(); i < fit {
				want.WriteString(text)
			}
		}
		began := time.Now()
		q.Flush(time.Second)
		if q.Flush(time.Second); time.Since(began) != time.Second || q.Dropped() != extra {
			t.Errorf("two flushes took %s, and %d lines were dropped", time.Since(began), q.Dropped())
		}
		close(r.letGo)
		synctest.Wait()
		_, _ = io.WriteString(q, "last\n")
		if q.Flush(time.Second); r.String() != want.String()+"7 dropped\nlast\n" {
			t.Errorf("the reader got %d bytes, which end in %q", r.Len(), r.String()[r.Len()-40:])
		}
	})
}

func TestLinesThatCannotBeWrittenAreCounted(t *testing.T) {
	r, q := start()
	close(r.letGo)
	for _, text := range []string{"a\n", "lost\n", "lost\n", "b\n"} {
		r.broken = text == "lost\n"
		_, _ = io.WriteString(q, text)
		q.Flush(time.Minute)
	}
	if r.String() != "a\n2 dropped\nb\n" || q.Dropped() != 2 {
		t.Errorf("the reader got %q, and the count is %d", r.String(), q.Dropped())
	}
}
