// Package patch loads what an earlier build of a game stored into the types that the game now has,
// and refuses to lose any of it unless the game says so.
//
// A stored value is a tree of maps, slices, bools, strings and json.Numbers, as decoded from JSON:
// see stored.go. The package's own values are not written once made, and any goroutine may use them.
package patch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// The messages of a service or a command, mail and records are stored as events, whose names are its own with a suffix, and
// whose ValueField holds the game's own type.
const (
	RequestSuffix = " (request)"
	ReplySuffix   = " reply"
	CommandSuffix = " (command)"
	ReceiptSuffix = " (receipt)"
	MailSuffix    = " (mail)"
	RecordSuffix  = " (record)"
	ValueField    = "Value"
	// GlobalSuffix is that of a global's versions, which are its own type.
	GlobalSuffix = " (global)"
	// failedField is set in a reply that has only an error.
	failedField = "Failed"
)

// Refusal says that stored data is sound, and why this build cannot load it without loss.
type Refusal struct{ error }

// Refusef returns a Refusal, which should end with the remedy.
func Refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// Source is what a value was stored under. What is zero is taken to be as it is now.
type Source struct {
	// Version is how many of its migrations the value has been through.
	Version int
	Period  time.Duration
	// Lists have the entries that a bare index stood for.
	Lists map[string][]string
	// Orders are as in world.Kind.
	Orders map[string][]string
	// Dropped, if not nil, is told the path of each field whose data goes because the game says so.
	Dropped func(path string)
}

// Target is what stored values of one kind or event are loaded into.
type Target struct {
	Type  *schema.Type
	rules *world.Rules
	// kind is nil for an event.
	kind    *world.Kind
	changes *world.Changes
	// role is that of an event.
	role world.Role
}

// ForKind returns the target of whole entities.
func ForKind(rules *world.Rules, kind *world.Kind) Target {
	return Target{Type: kind.Whole, rules: rules, kind: kind, changes: &kind.Changes}
}

// ForCharacter returns the target of an avatar's saved fields.
func ForCharacter(rules *world.Rules) Target {
	t := ForKind(rules, rules.Avatar)
	t.Type = rules.Avatar.Saved
	return t
}

// ForEvent returns the target of the event with that index.
func ForEvent(rules *world.Rules, index int) Target {
	return Target{Type: rules.Events[index].Type, rules: rules, changes: &rules.Events[index].Changes, role: rules.Events[index].Role}
}

// Declared returns what a stored type of event belongs to, "event", "service", "command" or "global", and the name of that.
func Declared(stored string, t *schema.Type) (what, name string) {
	if what, name = Named(stored); what == "global" || t != nil && t.Field(ValueField) != nil {
		return what, name
	}
	return "event", stored
}

var suffixes = [][2]string{
	{GlobalSuffix, "global"}, {RequestSuffix, "service"}, {ReplySuffix, "service"}, {CommandSuffix, "command"}, {ReceiptSuffix, "command"},
	{MailSuffix, "mail"}, {RecordSuffix, "record"},
}

// Named is Declared for a type that is known to be no event of the game's own.
func Named(stored string) (what, name string) {
	for _, s := range suffixes {
		if name, is := strings.CutSuffix(stored, s[0]); is {
			return s[1], name
		}
	}
	return "event", stored
}

// Lacks returns the Refusal of data whose declaration the game no longer has.
func Lacks(what, name string) error {
	return Refusef("it holds data of the %s %q, which this build lacks: if it was renamed, call Was(%[2]q) on the new %[1]s; if it is to go, call g.Drop%[3]s(%[2]q)",
		what, name, strings.ToUpper(what[:1])+what[1:])
}

// Load returns fields as a packed value, and may change them. Timers hold the ticks that they have
// left. Every error is a Refusal.
func (t Target) Load(fields map[string]any, from Source) ([]byte, error) {
	if err := t.checkOrders(from); err != nil {
		return nil, err
	}
	runs, err := t.migrate(fields, from)
	if err != nil {
		return nil, err
	}
	rename(t.Type, fields)
	if err := t.checkLoss(fields, from, runs); err != nil {
		return nil, err
	}
	data, err := t.pack(t.Type, fields, from)
	if err != nil {
		return nil, remedied(err, "keep the field as it was, or add a migration that converts it")
	}
	if t.retimed(from) {
		t.Type.ScaleTimers(data, float64(from.Period)/float64(t.rules.Period))
	}
	return data, t.checkSize(data)
}

// remedied returns a Refusal, with the remedy unless the error has its own.
func remedied(err error, remedy string) error {
	if errors.As(err, new(Refusal)) {
		return Refusal{err}
	}
	return Refusef("%w: %s", err, remedy)
}

func (t Target) retimed(from Source) bool { return from.Period > 0 && from.Period != t.rules.Period }

// Unchanged reports whether bytes of the same type mean what they did when they were stored.
func (t Target) Unchanged(from Source) bool {
	for _, list := range ListsOf(t.Type) {
		if entries, stored := from.Lists[list]; stored && !slices.Equal(entries, t.rules.Lists[list].Entries) {
			return false
		}
	}
	return from.Version == len(t.changes.Migrations) && t.checkOrders(from) == nil && (!t.retimed(from) || !t.Type.HasTimers())
}

// Fingerprint changes with whatever decides if a stored character loads, and as what.
func Fingerprint(rules *world.Rules) string {
	kind := rules.Avatar
	parts := []any{kind.Dropped, kind.Orders, len(kind.Migrations), rules.Period}
	types := append(kind.MigrationTypes(), kind.Saved)
	if len(rules.Spaces) > 1 { // one that is between two has all its fields, and what travels with it
		parts, types = append(parts, rules.DroppedKinds), append(types, kind.Whole)
	}
	for _, kind := range rules.Travelling {
		parts = append(parts, kind.Name, kind.Was, kind.Dropped, kind.Orders, len(kind.Migrations))
		types = append(append(types, kind.MigrationTypes()...), kind.Whole)
	}
	return fingerprint(rules, parts, types)
}

// MailFingerprint is Fingerprint for the records and the letters.
func MailFingerprint(rules *world.Rules) string {
	parts := []any{rules.DroppedEvents}
	var types []*schema.Type
	for _, m := range rules.Events {
		if slices.Contains([]world.Role{world.RoleMail, world.RoleRecord, world.RoleReply, world.RoleCommand, world.RoleReceipt}, m.Role) {
			parts, types = append(parts, m.Name, m.Was, m.Dropped, len(m.Migrations)), append(append(types, m.MigrationTypes()...), m.Type)
		}
	}
	for _, kind := range rules.Kinds {
		if kind.Tile > 0 { // a refused spawn may wait for its player
			parts = append(parts, kind.Name, kind.Was, kind.Dropped, kind.Orders, len(kind.Migrations))
			types = append(append(types, kind.MigrationTypes()...), kind.Whole)
		}
	}
	return fingerprint(rules, parts, types)
}

func fingerprint(rules *world.Rules, parts []any, types []*schema.Type) string {
	for _, t := range types {
		parts = append(parts, t)
		t.Walk(func(_ string, f *schema.Field) { parts = append(parts, f.Was) })
		EachInteger(t, func(_ string, integer *schema.Type) { parts = append(parts, integer.List, rules.Lists[integer.List]) })
	}
	text, _ := json.Marshal(parts) // types, names and integers
	return fmt.Sprintf("%016x", xxhash.Sum64(text))
}
