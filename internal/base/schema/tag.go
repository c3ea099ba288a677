package schema

import (
	"fmt"
	"strconv"
	"strings"
)

// tag is a parsed `mesh:"..."` struct tag.
type tag struct {
	audience Audience
	saved    bool
	step     float64
	base     Base
	was      []string
	// list is for the innermost items, and keyList for the keys of a map.
	list, keyList string
	// max has ceilings from the outside in, as for a slice and then the strings in it.
	max []int
}

func parseTag(text string) (t tag, err error) {
	for word := range strings.SplitSeq(text, ",") {
		word = strings.TrimSpace(word)
		switch name, value, _ := strings.Cut(word, "="); {
		case word == "":
		case word == string(Everyone), word == string(Team), word == string(Owner):
			if t.audience != Nobody && t.audience != Audience(word) {
				return t, fmt.Errorf("the tag has both %s and %s: choose one", min(t.audience, Audience(word)), max(t.audience, Audience(word)))
			}
			t.audience = Audience(word)
		case word == "saved":
			t.saved = true
		case word == "text":
			t.base = Text
		case word == "timer":
			t.base = Timer
		case word == "map":
			t.base = Map
		case name == "was" && value != "":
			t.was = append(t.was, value)
		case name == "list" && value != "":
			t.list = value
		case name == "keylist" && value != "":
			t.keyList = value
		case name == "max":
			n, err := strconv.Atoi(value)
			if t.max = append(t.max, n); err != nil || n < 1 || n > MaxLength {
				return t, fmt.Errorf("the tag %q is no ceiling: use a whole number from max=1 to max=%d", word, MaxLength)
			}
		default:
			if t.step, err = strconv.ParseFloat(value, 64); name != "step" || err != nil || !validStep(t.step) {
				return t, fmt.Errorf("unknown tag %q: use all, team, owner, saved, text, max=100, was=OldName, list=name, keylist=name or a step from step=0.000001 up", word)
			}
		}
	}
	return t, nil
}

// validStep keeps every value within Limit countable in an int64.
func validStep(step float64) bool { return step >= 1e-6 && step <= Limit }

// ceiling returns the tag's next max, or else the default, and the tag for what lies inside.
func (t tag) ceiling(otherwise int) (int, tag) {
	if len(t.max) == 0 {
		return otherwise, t
	}
	n := t.max[0]
	t.max = t.max[1:]
	return n, t
}

// CheckNesting refuses a tag inside a field that asks for what the field does not do, since a
// field is sent and saved whole.
func (t *Type) CheckNesting() error {
	for i := range t.Fields {
		if path := t.Fields[i].dissenter(&t.Fields[i]); path != "" {
			return fmt.Errorf("field %s%s has a tag that cannot apply, since %[1]s is sent and saved whole: move the field out, or make the tags agree",
				t.Fields[i].Name, path)
		}
	}
	return nil
}

// dissenter returns the path of the first field within t whose tag disagrees with outer's.
func (t *Type) dissenter(outer *Field) string {
	fields := t.Item().Fields
	for i := range fields {
		f := &fields[i]
		if path := f.dissenter(outer); path != "" || f.Audience != Nobody && f.Audience != outer.Audience || f.Saved && !outer.Saved {
			return "." + f.Name + path
		}
	}
	return ""
}

// checkEarlierNames refuses a name that two fields answer to, since a save does not say which it means.
func (t *Type) checkEarlierNames() error {
	for i := range t.Fields {
		f := &t.Fields[i]
		for _, name := range f.Was {
			if t.Field(name) != nil || t.Successor(name) != f {
				return fmt.Errorf("field %s: was=%s names a field that is still there, or that another was too: move the value with a migration instead", f.Name, name)
			}
		}
	}
	return nil
}
