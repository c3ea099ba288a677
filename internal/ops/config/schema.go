package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"
)

const gameSection = "game"

var (
	durationType = reflect.TypeFor[time.Duration]()
	bareKey      = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	arrayIndex   = regexp.MustCompile(`\[\d*\]`)
	acronymEnd   = regexp.MustCompile(`([A-Z])([A-Z](?:[a-rt-z]|s[a-z]))`) // not the plural in "IDs"
	wordEnd      = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// A setting is a section, table, key or array element, bound to its field.
type setting struct {
	name  string // the last part of key
	key   string // as in "game.monsters[2].speed"
	tag   reflect.StructTag
	value reflect.Value
}

// sections binds the top-level tables, having checked the game's struct.
func sections(c *Config, game any) ([]setting, error) {
	all := setting{value: reflect.ValueOf(c).Elem()}.fields()
	if game == nil {
		return all, nil
	}
	v := reflect.ValueOf(game)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return nil, fmt.Errorf("the game's settings are a %T; pass a non-nil pointer to a struct", game)
	}
	s := setting{name: gameSection, key: gameSection, tag: `doc:"The game's own settings."`, value: v.Elem()}
	return append(all, s), s.checkSchema(map[reflect.Type]bool{})
}

func (s setting) isTable() bool { return s.value.Kind() == reflect.Struct }

func (s setting) isArray() bool {
	return s.value.Kind() == reflect.Slice || s.value.Kind() == reflect.Array
}

func (s setting) isTableArray() bool { return s.isArray() && s.blankElement().isTable() }

func (s setting) isDuration() bool { return s.value.Type() == durationType }

func (s setting) isNumber() bool { return s.value.CanInt() || s.value.CanUint() || s.value.CanFloat() }

// fields returns a table's keys in order of declaration. Those of an untagged
// embedded struct count as the table's own.
func (s setting) fields() []setting {
	var all []setting
	for i := range s.value.NumField() {
		f := s.value.Type().Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("toml"), ",")
		switch {
		case name == "-":
		case name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			all = append(all, setting{key: s.key, value: s.value.Field(i)}.fields()...)
		case f.IsExported():
			if name == "" {
				name = snakeCase(f.Name)
			}
			all = append(all, setting{name: name, key: joinKey(s.key, name), tag: f.Tag, value: s.value.Field(i)})
		}
	}
	return all
}

// elements returns an array's elements, which inherit its tags.
func (s setting) elements() []setting {
	all := make([]setting, s.value.Len())
	for i := range all {
		all[i] = setting{name: s.name, key: indexKey(s.key, i), tag: s.tag, value: s.value.Index(i)}
	}
	return all
}

// blankElement stands for any element of an array, even an empty one.
func (s setting) blankElement() setting {
	return setting{name: s.name, key: s.key + "[]", tag: s.tag, value: reflect.New(s.value.Type().Elem()).Elem()}
}

// scalars returns every single value under the settings.
func scalars(settings []setting) (all []setting) {
	for _, s := range assignable(settings) {
		if s.isArray() {
			all = append(all, scalars(s.elements())...)
		} else {
			all = append(all, s)
		}
	}
	return all
}

// assignable returns the keys that a variable or flag can set: single values
// and whole arrays.
func assignable(settings []setting) []setting {
	var all []setting
	for _, s := range settings {
		if s.isTable() {
			all = append(all, assignable(s.fields())...)
		} else {
			all = append(all, s)
		}
	}
	return all
}

// declared returns every table and key, with those in arrays of tables once.
func declared(settings []setting) []setting {
	var all []setting
	for _, s := range settings {
		all = append(all, s)
		for s.isArray() {
			s = s.blankElement()
		}
		if s.isTable() {
			all = append(all, declared(s.fields())...)
		}
	}
	return all
}

// checkSchema finds a game author's mistakes in types and tags, so that
// nothing else in the package has to expect them.
func (s setting) checkSchema(enclosing map[reflect.Type]bool) error {
	t := s.value.Type()
	if enclosing[t] {
		return fmt.Errorf("%s: the type %s contains itself; flatten it, or tag the field toml:\"-\"", s.key, t)
	}
	enclosing[t] = true
	defer delete(enclosing, t)

	if s.isArray() {
		return s.blankElement().checkSchema(enclosing)
	}
	opaque := s.isTable() && t.NumField() > 0 && len(s.fields()) == 0 && s.key != gameSection
	if opaque || !s.isTable() && !s.isNumber() && t.Kind() != reflect.String && t.Kind() != reflect.Bool {
		return fmt.Errorf("%s: a setting cannot be a %s; use a bool, string, number, time.Duration, struct, slice or array, or tag the field toml:\"-\"", s.key, t)
	}
	if err := s.checkTags(); err != nil {
		return fmt.Errorf("%s: %w", s.key, err)
	}
	if !s.isTable() {
		return nil
	}
	seen := map[string]bool{}
	for _, f := range s.fields() {
		if seen[f.name] || !bareKey.MatchString(f.name) {
			return fmt.Errorf("%s: unusable name; give the field its own toml tag of letters, digits and underscores", f.key)
		}
		seen[f.name] = true
		if err := f.checkSchema(enclosing); err != nil {
			return err
		}
	}
	return nil
}

func (s setting) checkTags() error {
	for _, name := range []string{"min", "max", "above"} {
		if text, ok := s.tag.Lookup(name); ok {
			if _, ok := s.compareTo(text); !ok {
				return fmt.Errorf("the tag %s:%q does not fit a %s; correct or remove it", name, text, s.value.Type())
			}
		}
	}
	if s.tag.Get("oneof") != "" && s.value.Kind() != reflect.String {
		return errors.New("the oneof tag is for strings; use min and max for numbers")
	}
	if s.isSecret() && s.value.Kind() != reflect.String {
		return errors.New("the secret tag is for strings; put it on each string to hide")
	}
	return nil
}

func snakeCase(name string) string {
	name = acronymEnd.ReplaceAllString(name, "${1}_$2")
	return strings.ToLower(wordEnd.ReplaceAllString(name, "${1}_$2"))
}

func joinKey(table, name string) string {
	if table == "" {
		return name
	}
	return table + "." + name
}

func indexKey(array string, i int) string { return fmt.Sprintf("%s[%d]", array, i) }

// withoutIndexes turns a key into the form that a table header has.
func withoutIndexes(key string) string { return arrayIndex.ReplaceAllString(key, "") }
