package config

import (
	"fmt"
	"reflect"
	"strconv"
)

// ExportGame returns every value of a game's section as text, by key, but for secrets. An array's
// own key holds its length. game is as for Load.
func ExportGame(game any) map[string]string {
	values := map[string]string{}
	if game != nil {
		setting{key: gameSection, value: reflect.ValueOf(game).Elem()}.export(values)
	}
	return values
}

func (s setting) export(values map[string]string) {
	switch {
	case s.isTable():
		for _, field := range s.fields() {
			field.export(values)
		}
	case s.isArray():
		values[s.key] = strconv.Itoa(s.value.Len())
		for _, element := range s.elements() {
			element.export(values)
		}
	case s.isPlaceholder():
	case s.value.Kind() == reflect.String:
		values[s.key] = s.value.String()
	default:
		values[s.key] = s.literal()
	}
}

// ImportGame lays what ExportGame returned over a section that Load has filled. Secrets, and any
// other keys that values lack, stay as they are.
func ImportGame(values map[string]string, game any) error {
	section := setting{name: gameSection, key: gameSection, value: reflect.ValueOf(game).Elem()}
	if err := section.adopt(values); err != nil {
		return err
	}
	return (&loader{sections: []setting{section}, origins: map[string]origin{}}).validateGame(game)
}

func (s setting) adopt(values map[string]string) error {
	text, given := values[s.key]
	var parts []setting
	switch {
	case s.isTable():
		parts = s.fields()
	case !given:
	case s.isArray():
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 || n > maxFileBytes || s.value.Kind() == reflect.Array && n != s.value.Len() {
			return fmt.Errorf("%s: cannot have %s values", s.key, quoteForMessage(text))
		}
		if s.value.Kind() == reflect.Slice { // a new one, since the old may be that of the defaults
			resized := reflect.MakeSlice(s.value.Type(), n, n)
			reflect.Copy(resized, s.value)
			s.value.Set(resized)
		}
		parts = s.elements()
	default:
		cause := s.setScalar(s.parseText(text))
		if cause == "" {
			cause = s.check()
		}
		if cause != "" {
			return fmt.Errorf("%s: %s", s.key, cause)
		}
	}
	for _, part := range parts {
		if err := part.adopt(values); err != nil {
			return err
		}
	}
	return nil
}
