package saves

import (
	"context"
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// checkMail adds the records and the letters.
func (r *Report) checkMail(ctx context.Context, rules *world.Rules, from store.RowReader) error {
	if has, err := inbox.HasMail(ctx, from); !has {
		return err
	}
	return inbox.Try(ctx, rules, from, func(t inbox.Tried) {
		name := "a letter for " + t.To.String()
		if r.Checked++; t.Record.Record != "" {
			r.Records, name = r.Records+1, "the record "+t.Record.String()
		} else {
			r.Letters++
		}
		if t.Err != nil {
			text := t.Err.Error()
			if r.Refused++; !errors.As(t.Err, new(patch.Refusal)) {
				text += ": no build can load it"
			}
			r.Refusals = countMail(r.Refusals, name, text, particulars.ReplaceAllString(text, "#"))
			return
		}
		slices.Sort(t.Dropped)
		for _, what := range slices.Compact(t.Dropped) {
			r.Drops = countMail(r.Drops, name, what, what)
		}
		if r.Dropped += min(len(t.Dropped), 1); t.Converted || len(t.Dropped) > 0 {
			r.Converted++
		}
	})
}

func countMail(causes []Cause, name, text, group string) []Cause {
	before := len(causes)
	if causes = count(causes, "", text, "mail: "+group); len(causes) > before {
		causes[before].Mail = name
	}
	return causes
}
