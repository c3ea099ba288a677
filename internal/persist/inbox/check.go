package inbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Tried is what a build makes of one stored record or letter. It belongs to whoever gets it.
type Tried struct {
	// Record is set for a record, and To otherwise.
	Record, To world.Address
	// Err is a patch.Refusal if the row is sound, and the build would lose data of it.
	Err       error
	Converted bool
	// Dropped says what goes as the game declares.
	Dropped []string

	row       store.Row
	partition store.Partition
	gone      bool
}

// Try loads every record and letter of a store. It fails only if the store does.
func Try(ctx context.Context, rules *world.Rules, rows store.RowReader, visit func(Tried)) error {
	for p := range store.Partition(store.Partitions) {
		for _, prefix := range []string{recordPrefix, workPrefix, waitingPrefix} {
			if err := each(ctx, rows, p, prefix, func(row store.Row) (bool, error) {
				if strings.HasPrefix(row.Key, duePrefix) {
					return false, nil
				}
				if tried, hasValue := try(rules, row); hasValue {
					tried.partition = p
					visit(tried)
				}
				return true, nil
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

func try(rules *world.Rules, row store.Row) (t Tried, hasValue bool) {
	var l letter // whose value is laid out as a record's is
	t.row, t.Err = row, decode(row.Key, row.Value, &l)
	if t.To = l.To; strings.HasPrefix(row.Key, recordPrefix) {
		t.Record = addressOfRecord(row.Key)
	}
	if t.Err != nil || l.News != "" {
		return t, t.Err != nil
	}
	event, packed, err := l.value.load(rules, func(what string) { t.Dropped = append(t.Dropped, what) })
	if event >= 0 && rules.Mail == nil {
		what, name := patch.Named(l.Type)
		err = patch.Refusef("a message of the %s %q is stored for a player, and only a game with spaces or mail delivers those: declare one with region.NewMail", what, name)
	}
	if t.Err, t.gone = err, err == nil && event < 0; event >= 0 && l.Period != 0 { // a receipt that a step has made has no period
		again := valueOf(rules, uint16(event), packed, 0)
		t.Converted = again.Type != l.Type || again.Version != l.Version || string(again.Fields) != string(l.Fields)
	}
	return t, true
}

// checkedKey, in the first partition, has the patch.MailFingerprint of the last build that has started on the mail.
const checkedKey = "inbox:checked"

// Admit refuses a build that would lose stored records or letters, and deletes the records that it drops. That costs one
// read if the build before had the same types, or the game has never had mail.
func Admit(ctx context.Context, rules *world.Rules, rows store.Rows) error {
	fingerprint := []byte(patch.MailFingerprint(rules))
	checked, err := rows.ReadRows(ctx, 0, checkedKey)
	if err != nil || string(checked[0]) == string(fingerprint) || checked[0] == nil && rules.Mail == nil {
		return err
	}
	if checked[0] != nil {
		if err := tryAndDrop(ctx, rules, rows); err != nil {
			return err
		}
	}
	_, err = rows.UpdateRows(ctx, 0, nil, []store.Row{{Key: checkedKey, Value: fingerprint}})
	return err
}

// HasMail reports whether a build with mail has ever started on a store.
func HasMail(ctx context.Context, rows store.RowReader) (bool, error) {
	checked, err := rows.ReadRows(ctx, 0, checkedKey)
	return err == nil && checked[0] != nil, err
}

func tryAndDrop(ctx context.Context, rules *world.Rules, rows store.Rows) error {
	var refusal error
	var dropped [store.Partitions][]store.Row
	refused := 0
	if err := Try(ctx, rules, rows, func(t Tried) {
		if errors.As(t.Err, new(patch.Refusal)) {
			if refused++; refusal == nil {
				refusal = t.Err
			}
		} else if t.gone && t.Record.Record != "" {
			dropped[t.partition] = append(dropped[t.partition], store.Row{Key: t.row.Key})
		}
	}); err != nil {
		return err
	}
	if refusal != nil {
		return fmt.Errorf("this build cannot load %d of the stored records and letters, which are left as they are: %w", refused, refusal)
	}
	for p, all := range dropped {
		for ; len(all) > 0; all = all[min(len(all), page):] {
			if _, err := rows.UpdateRows(ctx, store.Partition(p), nil, all[:min(len(all), page)]); err != nil {
				return err
			}
		}
	}
	return nil
}
