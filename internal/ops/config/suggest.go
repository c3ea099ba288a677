package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hbollon/go-edlib"
)

// suggestKey gives the remedy for an unknown key: a near miss in its table,
// the table that it belongs in, or else what its table holds.
func (l *loader) suggestKey(key string) string {
	table, name := splitKey(withoutIndexes(key))
	var siblings, others, homes []string
	headers := map[string]string{}
	for _, s := range declared(l.sections) {
		path := withoutIndexes(s.key)
		headers[path] = s.header()
		switch home, _ := splitKey(path); {
		case home == table:
			siblings = append(siblings, s.name)
		case !s.isTable():
			others = append(others, path)
			if s.name == name {
				homes = append(homes, headers[home])
			}
		}
	}
	guess, near := nearest(name, siblings)
	if len(homes) > 0 && (!near || table == "" || distance(name, guess) > 1) {
		return "move it under " + orList(homes)
	}
	if near {
		return fmt.Sprintf("did you mean %s?", guess)
	}
	if guess, ok := nearest(name, lastParts(others)); ok {
		home, _ := splitKey(others[slices.Index(lastParts(others), guess)])
		return fmt.Sprintf("did you mean %s under %s?", guess, headers[home])
	}
	if table == "" || len(siblings) == 0 {
		return `remove it, or see "config print" for the keys`
	}
	return "remove it, or use " + orList(siblings)
}

func (l *loader) suggestSection(key string) string {
	key = withoutIndexes(key)
	if key == gameSection {
		return "this game has no settings, so remove it"
	}
	var paths, headers []string
	for _, s := range declared(l.sections) {
		if s.isTable() || s.isTableArray() {
			paths, headers = append(paths, withoutIndexes(s.key)), append(headers, s.header())
		}
	}
	if guess, ok := nearest(key, paths); ok {
		return fmt.Sprintf("did you mean %s?", headers[slices.Index(paths, guess)])
	}
	_, name := splitKey(key)
	if guess, ok := nearest(name, lastParts(paths)); ok {
		return fmt.Sprintf("did you mean %s?", headers[slices.Index(lastParts(paths), guess)])
	}
	return "remove it, or use " + orList(headers)
}

// nearest finds the candidate that name is probably a slip for: one within a
// few edits, or else one that only adds or drops whole words, as tick_ms does.
func nearest(name string, candidates []string) (guess string, ok bool) {
	best := max(1, min(3, len(name)/3)) + 1
	for _, candidate := range candidates {
		if d := distance(name, candidate); d < best {
			guess, best = candidate, d
		}
	}
	if guess != "" {
		return guess, true
	}
	words := "_" + strings.ToLower(name) + "_"
	for _, candidate := range candidates {
		if other := "_" + strings.ToLower(candidate) + "_"; strings.Contains(words, other) || strings.Contains(other, words) {
			return candidate, true
		}
	}
	return "", false
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// distance counts insertions, deletions, changes and swaps of neighbours,
// ignoring case and separators.
func distance(x, y string) int {
	a, b := withoutSeparators.Replace(strings.ToLower(x)), withoutSeparators.Replace(strings.ToLower(y))
	if len(a) > 2*len(b)+3 {
		return len(a) // far enough, and spares the work on a huge key
	}
	return edlib.OSADamerauLevenshteinDistance(a, b)
}

func splitKey(key string) (table, name string) {
	dot := strings.LastIndex(key, ".")
	return key[:max(0, dot)], key[dot+1:]
}

func lastParts(keys []string) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		_, names[i] = splitKey(key)
	}
	return names
}
