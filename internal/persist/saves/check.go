package saves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Store is what Check reads. One goroutine at a time uses it.
type Store interface {
	Characters
	store.CheckpointReader
	store.RowReader
}

// Options say how the build is to be started, as the flags of "serve" do.
type Options struct {
	Fresh, Resize bool
	// Spaces are those that the store has besides the main one.
	Spaces []Space
	// Progress, if not nil, is told how many characters have been tried, of about how many.
	Progress func(done, total int)
}

// Report is what a build would make of a store. It belongs to whoever gets it.
type Report struct {
	// The counts are of saves: each character, record and letter is one, and so is the checkpoint. One that loses
	// data as the game declares is both converted and dropped.
	Checked   int `json:"checked"`
	Converted int `json:"converted"`
	Refused   int `json:"refused"`
	Dropped   int `json:"dropped"`
	// These say how many of those checked are characters, records and letters.
	Characters int `json:"characters"`
	Records    int `json:"records,omitempty"`
	Letters    int `json:"letters,omitempty"`
	// Spaces is how many are the checkpoints of other spaces than the main one.
	Spaces int `json:"spaces,omitempty"`
	// Refusals and Drops have each cause once, the most frequent first.
	Refusals []Cause `json:"refusals"`
	Drops    []Cause `json:"drops"`
	// Steps are the named steps that the world has yet to have.
	Steps []string `json:"steps"`
}

// Cause is something that befalls one or more saves. It is a plain value.
type Cause struct {
	Saves int `json:"saves"`
	// Player is the one whose save Text is about. It is empty for the checkpoint.
	Player string `json:"player,omitempty"`
	// Mail is set in place of Player for a record or a letter, which it describes.
	Mail string `json:"mail,omitempty"`
	// Space is set in place of Player for the checkpoint of another space than the main one.
	Space string `json:"space,omitempty"`
	// Text ends with the remedy, if it is a refusal.
	Text string `json:"text"`

	group string
}

// maxCauses bounds a report, since a migration's errors may all differ. The rest are only counted.
const maxCauses = 50

// particulars are what differs between two characters that fail alike.
var particulars = regexp.MustCompile(`key ".*?"|-?\b[0-9][0-9.e+]*`)

func count(causes []Cause, player, text, group string) []Cause {
	i := slices.IndexFunc(causes, func(c Cause) bool { return c.group == group })
	switch {
	case i < 0 && len(causes) < maxCauses:
		return append(causes, Cause{Saves: 1, Player: player, Text: text, group: group})
	case i < 0:
		return causes
	case player < causes[i].Player:
		causes[i].Player, causes[i].Text = player, text
	}
	causes[i].Saves++
	return causes
}

// Check tries a build on every save. It fails only if the store does.
func Check(ctx context.Context, rules *world.Rules, from Store, options Options) (*Report, error) {
	r := &Report{Refusals: []Cause{}, Drops: []Cause{}}
	last, err := r.checkCheckpoint(ctx, rules, from, options.Fresh)
	if err != nil {
		return nil, err
	}
	total := 0
	if options.Progress != nil {
		if err := from.EachName(ctx, func(names []string) error { total += len(names); return nil }); err != nil {
			return nil, err
		}
	}
	trial, worldRefused := NewTrial(rules, last), r.Refused > 0
	trial.compares = true
	if err := trial.Run(ctx, from, func(o Outcome) {
		if r.add(o); options.Progress != nil {
			options.Progress(r.Characters, max(total, r.Characters))
		}
	}); err != nil {
		return nil, err
	}
	if err := trial.Misfit(); err != nil && !options.Resize && !worldRefused {
		r.refuseWorld(err)
	}
	for _, space := range options.Spaces {
		if err := r.checkSpace(ctx, space, options); err != nil {
			return nil, err
		}
	}
	if err := r.checkMail(ctx, rules, from); err != nil {
		return nil, err
	}
	for _, causes := range [][]Cause{r.Refusals, r.Drops} {
		slices.SortFunc(causes, func(a, b Cause) int { return cmp.Or(b.Saves-a.Saves, cmp.Compare(a.Text, b.Text)) })
	}
	return r, nil
}

// checkCheckpoint returns an empty one if there is none that loads, so that the characters are still tried.
func (r *Report) checkCheckpoint(ctx context.Context, rules *world.Rules, from Store, fresh bool) (last *checkpoint.Checkpoint, err error) {
	r.Steps = append([]string{}, rules.Steps...)
	found, err := checkpoint.Read(ctx, from)
	data, err := found.Data, cmp.Or(err, found.Refusal())
	switch {
	case err != nil && !errors.Is(err, store.ErrUnreadable), err == nil && data == nil:
		return &checkpoint.Checkpoint{}, err
	case err != nil:
	case fresh:
		last, err = checkpoint.Characters(rules, data)
	default:
		last, _, err = checkpoint.Decode(rules, data)
	}
	if r.Checked++; err != nil {
		if r.Steps = r.Steps[:0]; errors.As(err, new(patch.Refusal)) {
			r.refuseWorld(err)
		} else if !fresh {
			r.refuseWorld(fmt.Errorf("%w: restore a backup, or start a new world with --fresh", err))
		}
		return &checkpoint.Checkpoint{}, nil
	}
	r.Steps = append(r.Steps[:0], rules.StepsBeyond(last.State.Steps)...)
	for _, what := range last.Before.Dropped {
		r.Dropped, r.Drops = 1, count(r.Drops, "", what, what)
	}
	if last.Before.Converted || r.Dropped > 0 {
		r.Converted++
	}
	return last, nil
}

func (r *Report) refuseWorld(err error) {
	r.Refused, r.Refusals = r.Refused+1, append(r.Refusals, Cause{Saves: 1, Text: err.Error()})
}

func (r *Report) add(o Outcome) {
	r.Checked, r.Characters = r.Checked+1, r.Characters+1
	switch {
	case o.Record == nil:
	case o.Err != nil:
		text := o.Err.Error()
		if !errors.As(o.Err, new(patch.Refusal)) {
			text += ": its player cannot log in under any build, so restore it from a backup"
		}
		r.Refused, r.Refusals = r.Refused+1, count(r.Refusals, o.Name, text, particulars.ReplaceAllString(text, "#"))
	default:
		if o.converted {
			r.Converted++
		}
		slices.Sort(o.Dropped)
		for _, path := range slices.Compact(o.Dropped) {
			r.Drops = count(r.Drops, o.Name, "the field "+path, path)
		}
		r.Dropped += min(len(o.Dropped), 1)
	}
}
