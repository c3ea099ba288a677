package token

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNameBytes = 63

// CheckName refuses a player name that could disturb a log, a terminal or the
// text around it. The error does not repeat the name.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameBytes {
		return fmt.Errorf("a player name must be 1 to %d bytes long, not %d", maxNameBytes, len(name))
	}
	if !utf8.ValidString(name) {
		return errors.New("a player name must be valid UTF-8")
	}
	for _, r := range name {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return fmt.Errorf("a player name must not contain the control character %U", r)
		}
	}
	if strings.TrimSpace(name) != name {
		return errors.New("a player name must not start or end with a space")
	}
	return nil
}
