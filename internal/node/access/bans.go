package access

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Ban keeps a name out of the world. It is a plain value.
type Ban struct {
	Name   string    `json:"name"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Until is zero for a ban without an end.
	Until time.Time `json:"until,omitzero"`
}

// Refusal returns what the player is told. The end comes first, since a long reason is cut short.
func (b *Ban) Refusal() *protocol.Refusal {
	text := "you are banned"
	if !b.Until.IsZero() {
		text += " until " + b.Until.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	if b.Reason != "" {
		text += ": " + b.Reason
	}
	return &protocol.Refusal{Code: protocol.CodeBanned, Reason: text}
}

// Bans are those in a store. Any goroutine may use them, and any number of nodes may share the store.
type Bans struct {
	Store store.Rows
	Now   func() time.Time
}

const banPrefix = "ban:"

// banRow is the same for all spellings of a name that look alike.
func banRow(name string) (store.Partition, string) {
	name = account.Normal(name)
	return store.PartitionOf(name), banPrefix + name
}

// inForce returns the ban in a row, or nil if it has none or that has run out.
func (b Bans) inForce(value []byte) (*Ban, error) {
	if value == nil {
		return nil, nil
	}
	var ban Ban
	if err := json.Unmarshal(value, &ban); err != nil {
		return nil, fmt.Errorf("its ban: %w: %w", store.ErrUnreadable, err)
	}
	if !ban.Until.IsZero() && !b.Now().Before(ban.Until) {
		return nil, nil
	}
	return &ban, nil
}

// Find returns the ban that is in force for a name, or nil.
func (b Bans) Find(ctx context.Context, name string) (*Ban, error) {
	partition, key := banRow(name)
	values, err := b.Store.ReadRows(ctx, partition, key)
	if err != nil {
		return nil, err
	}
	return b.inForce(values[0])
}

// Replace stores a name's ban, or lifts it if next is nil. It returns the one that was in force, or nil.
func (b Bans) Replace(ctx context.Context, name string, next *Ban) (*Ban, error) {
	partition, key := banRow(name)
	write := store.Row{Key: key}
	if next != nil {
		var err error
		if write.Value, err = json.Marshal(next); err != nil {
			return nil, err
		}
	}
	for {
		values, err := b.Store.ReadRows(ctx, partition, key)
		if err != nil {
			return nil, err
		}
		updated, err := b.Store.UpdateRows(ctx, partition, []store.Row{{Key: key, Value: values[0]}}, []store.Row{write})
		if err != nil {
			return nil, err
		} else if updated {
			before, _ := b.inForce(values[0]) // this is how one that cannot be read is mended
			return before, nil
		}
	}
}

// List returns all that are in force, by name.
func (b Bans) List(ctx context.Context) ([]Ban, error) {
	const page = 1000
	bans := []Ban{}
	for partition := range store.Partition(store.Partitions) {
		for rows, err := range store.Pages(ctx, b.Store, partition, banPrefix, page) {
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				ban, err := b.inForce(row.Value)
				if err != nil {
					return nil, fmt.Errorf("%q: %w", strings.TrimPrefix(row.Key, banPrefix), err)
				} else if ban != nil {
					bans = append(bans, *ban)
				}
			}
		}
	}
	slices.SortFunc(bans, func(a, b Ban) int { return strings.Compare(a.Name, b.Name) })
	return bans, nil
}
