package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/worldmesh/worldmesh/region/geom"
)

// Override sets one key from a flag. It is a plain value, for any goroutine.
type Override struct {
	Key   string // such as "server.listen"
	Value string // as typed; arrays are in TOML syntax
	Flag  string // such as "--listen", for messages
}

// Sources lists where settings come from; each wins over those before it.
// Load only reads it, so goroutines may share one.
type Sources struct {
	File      string   // a TOML file, or empty for none
	Env       []string // as from os.Environ
	Overrides []Override
	// WorldSize has the defaults of world.width, depth and height, where it is not zero.
	WorldSize geom.Vec3
}

// An origin is the place that last set a key.
type origin struct {
	place string // "world.toml:12", a variable or a flag
	order int    // higher was set later
}

type loader struct {
	sections []setting
	origins  map[string]origin
	count    int
}

// Load applies the sources to the defaults and checks the result. Its error is
// one line: the place, the key, the cause and the remedy.
//
// game is nil or a pointer to the game's struct holding its defaults. It is
// filled in place, and put back as it was on an error. If it has a method
// Validate() error, that is called last; an error that starts with a key and a
// colon ("walk.max_speed: must be…") is reported at the place that set the key.
func Load(s Sources, game any) (Config, error) {
	c := Default()
	c.World.Width, c.World.Depth, c.World.Height = cmp.Or(s.WorldSize.X, c.World.Width), cmp.Or(s.WorldSize.Y, c.World.Depth), s.WorldSize.Z
	all, err := sections(&c, game)
	if err != nil {
		return Config{}, err
	}
	restore := func() {}
	if game != nil {
		// A shallow copy will do, as slices are replaced and never written to.
		v := reflect.ValueOf(game).Elem()
		defaults := reflect.ValueOf(v.Interface())
		restore = func() { v.Set(defaults) }
	}
	l := &loader{sections: all, origins: map[string]origin{}}
	if err := l.load(s, &c, game); err != nil {
		restore()
		return Config{}, errors.New(oneLine(err.Error()))
	}
	return c, nil
}

func (l *loader) load(s Sources, c *Config, game any) error {
	if s.File != "" {
		if err := l.applyFile(s.File); err != nil {
			return err
		}
	}
	for _, variable := range s.Env {
		if err := l.applyVariable(variable); err != nil {
			return err
		}
	}
	for _, o := range s.Overrides {
		if err := l.applyOverride(o); err != nil {
			return err
		}
	}
	for _, scalar := range scalars(l.sections) {
		if cause := scalar.check(); cause != "" {
			return l.locate(refuse(scalar.key, "%s", cause))
		}
	}
	if p := cmp.Or(c.checkWorld(), c.checkAddresses(), c.checkLogin(), c.checkStore(), c.checkCluster(), c.checkReachable()); p != nil {
		return l.locate(p)
	}
	return l.validateGame(game)
}

func (l *loader) applyFile(path string) error {
	doc, err := l.readFile(path)
	if err != nil {
		return err
	}
	d := decoder{loader: l, lines: doc.lines, misencoded: doc.misencoded, place: func(key string) string {
		return fmt.Sprintf("%s:%d", path, doc.lineOf(key))
	}}
	return d.setFields("", l.sections, doc.values)
}

func (l *loader) applyOverride(o Override) error {
	place := cmp.Or(o.Flag, "command line")
	for _, s := range assignable(l.sections) {
		if s.key == o.Key {
			return l.setFromText(s, o.Value, place)
		}
	}
	return fmt.Errorf("%s: %s: unknown key; %s", place, o.Key, l.suggestKey(o.Key))
}

// setFromText refuses an empty value that would replace another: it is what a script gives for a
// variable of its own that is not set.
func (l *loader) setFromText(s setting, text, place string) error {
	if strings.TrimSpace(text) == "" {
		if s.value.Kind() == reflect.String && s.value.String() == "" {
			return nil
		}
		replaced := "the default"
		if at, ok := l.origins[s.key]; ok {
			replaced = "the value from " + at.place
		}
		return fmt.Errorf("%s: %s: is empty, and would replace %s; give it a value or leave it out", place, s.key, replaced)
	}
	d := decoder{loader: l, place: func(string) string { return place }}
	return d.set(s, s.parseText(text))
}

func (l *loader) validateGame(game any) error {
	v, ok := game.(interface{ Validate() error })
	if !ok {
		return nil
	}
	err := v.Validate()
	if err == nil {
		return nil
	}
	text := Hide(err.Error(), secretsOf(l.sections))
	if key, cause, ok := strings.Cut(text, ":"); ok {
		for _, key := range []string{joinKey(gameSection, key), key} {
			if l.isDeclared(key) {
				return l.locate(refuse(key, "%s", strings.TrimSpace(cause)))
			}
		}
	}
	return l.locate(refuse(gameSection, "%s", text))
}

func (l *loader) isDeclared(key string) bool {
	key = withoutIndexes(key)
	return slices.ContainsFunc(declared(l.sections), func(s setting) bool { return withoutIndexes(s.key) == key })
}

// A problem is a broken rule, not yet tied to a place.
type problem struct {
	key     string
	cause   string   // with its remedy
	related []string // other keys that take part in the rule
}

func refuse(key, format string, args ...any) *problem {
	return &problem{key: key, cause: fmt.Sprintf(format, args...)}
}

func (p *problem) with(related ...string) *problem {
	p.related = append(p.related, related...)
	return p
}

// locate reports a problem where its key was set. If the key has its default,
// the user must have changed a related one, so that place is reported.
func (l *loader) locate(p *problem) error {
	at, ok := l.origins[p.key]
	if !ok {
		at.place = "defaults"
		if end := strings.LastIndex(p.key, "]"); end >= 0 {
			p.with(p.key[:end+1]) // the array element that left the key out
		}
		for _, key := range p.related {
			if o := l.origins[key]; o.order > at.order {
				at = o
			}
		}
	}
	return fmt.Errorf("%s: %s: %s", at.place, p.key, p.cause)
}

func (l *loader) record(key, place string) {
	l.count++
	l.origins[key] = origin{place, l.count}
}

// forgetElements drops the origins within an array that is being replaced.
func (l *loader) forgetElements(array string) {
	if _, ok := l.origins[array]; ok {
		maps.DeleteFunc(l.origins, func(key string, _ origin) bool { return strings.HasPrefix(key, array+"[") })
	}
}

// oneLine keeps keys, paths and a game's messages from disturbing a terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, strings.ReplaceAll(strings.TrimSpace(text), "\n", "; "))
}
