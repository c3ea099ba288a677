package token

import (
	"errors"
	"strings"
	"testing"
)

func TestResumeTokenCarriesItsName(t *testing.T) {
	for _, want := range []string{"a", "勇者", strings.Repeat("x", maxNameBytes)} {
		token, hash := NewResume(want)
		if name, parsed, err := ParseResume(token); err != nil || name != want || parsed != hash {
			t.Errorf("%q: got %q, %q, %v", want, name, parsed, err)
		}
		if other, otherHash := NewResume(want); other == token || otherHash == hash {
			t.Errorf("%q got the same token twice", want)
		}
		if _, parsed, _ := ParseResume(hash); parsed == hash {
			t.Errorf("%q: the stored hash works as a token", want)
		}
	}
}

func FuzzParseResume(f *testing.F) {
	for _, name := range []string{"ann", "", "a\nb", strings.Repeat("x", maxNameBytes+1)} {
		token, _ := NewResume(name)
		f.Add(token)
		f.Add(token[:20])
		f.Add(token + "!")
	}
	f.Fuzz(func(t *testing.T, token string) {
		name, hash, err := ParseResume(token)
		if err != nil && !errors.Is(err, ErrMalformed) || err == nil && (CheckName(name) != nil || hash == "") {
			t.Fatalf("got %q, %q, %v", name, hash, err)
		}
	})
}
