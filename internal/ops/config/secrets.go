package config

import (
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const redacted = "REDACTED"

// These work on plain text, as a URL that does not parse still holds a password.
var (
	urlCredentials = regexp.MustCompile(`(?s)^([\w+.-]+://)?.+@`)
	queryPassword  = regexp.MustCompile(`(?i)([?&]password=)[^&]+`)
)

func redactURL(text string) string {
	text = queryPassword.ReplaceAllString(text, "${1}"+redacted)
	return urlCredentials.ReplaceAllString(text, "${1}"+redacted+"@")
}

// isSecret errs on the side of hiding: any tag value but "false" counts.
func (s setting) isSecret() bool {
	tag := s.tag.Get("secret")
	return tag != "" && tag != "false"
}

// shownText returns a string setting without its secret.
func (s setting) shownText() string {
	text := s.value.String()
	switch {
	case !s.isSecret() || text == "":
		return text
	case s.tag.Get("secret") == "url":
		return redactURL(text)
	default:
		return redacted
	}
}

func (s setting) holdsSecret() bool {
	return s.value.Kind() == reflect.String && s.shownText() != s.value.String()
}

// quoteForMessage quotes a refused value, which may be a URL in the wrong key.
func quoteForMessage(text string) string {
	const maxRunes = 60
	runes := []rune(redactURL(text))
	if len(runes) > maxRunes {
		runes = append(runes[:maxRunes], '…')
	}
	return strconv.Quote(string(runes))
}

// Secrets returns the secret values of a configuration that has been loaded, to be kept out of messages.
func Secrets(c Config, game any) []string {
	all, _ := sections(&c, game) // Load has accepted them
	return secretsOf(all)
}

func secretsOf(settings []setting) (secrets []string) {
	for _, s := range scalars(settings) {
		if !s.holdsSecret() {
			continue
		}
		text := s.value.String()
		quoted := strconv.Quote(text)
		secrets = append(secrets, text, quoted[1:len(quoted)-1])
		if u, err := url.Parse(text); err == nil {
			if password, _ := u.User.Password(); password != "" {
				secrets = append(secrets, password)
			}
		}
	}
	return secrets
}

// Hide removes secrets from a message that a game or a library wrote.
func Hide(message string, secrets []string) string {
	var pairs []string
	// Longest first, as one secret may contain another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if secret != "" {
			pairs = append(pairs, secret, redacted)
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
