package cli

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/ops/config"
)

const (
	redacted = "REDACTED"
	// A shorter secret is hidden only together with what marks it as one, or it would garble other words.
	shortestBareSecret = 8
)

var (
	urlCredentials = regexp.MustCompile(`(?s)^(?:[^@]*?://(.+@)|([^=@]*:.+@))`)
	namedSecret    = regexp.MustCompile(`(?is)((?:token|secret|password)[=: ])(.+)`)
	secretFlag     = regexp.MustCompile(`(?i)^[-–—].*(token|secret|password)=?$`)
)

// Redact removes from an error's text the secrets in the program's arguments and in the
// configuration that was loaded. It goes by what was typed, however wrongly, so that it need not know
// which errors quote their input.
func (a *App) Redact(text string, args []string) string {
	var bare []string
	if setup := a.loaded.Load(); setup != nil {
		bare = config.Secrets(setup.Config, setup.Game)
	}
	var pairs [][2]string
	for i, arg := range args {
		if m := urlCredentials.FindStringSubmatch(arg); m != nil {
			pairs = append(pairs, [2]string{m[1] + m[2], redacted + "@"})
		}
		if m := namedSecret.FindStringSubmatch(arg); m != nil {
			pairs, bare = append(pairs, [2]string{m[0], m[1] + redacted}), append(bare, m[2])
		}
		if i > 0 && secretFlag.MatchString(args[i-1]) && !strings.HasPrefix(arg, "--") {
			bare = append(bare, arg)
		}
	}
	for _, secret := range bare {
		if len(secret) >= shortestBareSecret {
			pairs = append(pairs, [2]string{secret, redacted})
		}
	}
	// Longest first, as one secret may contain another.
	slices.SortFunc(pairs, func(a, b [2]string) int { return len(b[0]) - len(a[0]) })
	for _, pair := range pairs {
		quoted := strconv.Quote(pair[0])
		text = strings.NewReplacer(pair[0], pair[1], quoted[1:len(quoted)-1], pair[1]).Replace(text)
	}
	return text
}
