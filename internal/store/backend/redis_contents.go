package backend

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/store"
)

// checkContents refuses a Redis that has lost data, or that lacks the world which the data folder knows.
func (s *redisStore) checkContents(ctx context.Context, o Options) error {
	histories, err := s.readHistories(ctx)
	var lost string
	var hasCheckpoint, played bool
	if err == nil {
		lost, err = s.findLoss(ctx, histories, o.AllowUnsafeRedis)
	}
	if err == nil {
		hasCheckpoint, played, err = s.readContents(ctx, histories[0])
	}
	if err != nil {
		return s.server.failed("check the store", err)
	}
	stamp := func(field string) uint64 { return histories[0].stamp(field) }
	notes := readNotes(o.Folder)
	own, noted := notes[s.notePath()]
	switch {
	case lost != "":
	case !noted || o.AllowUnsafeRedis || own.Stamp < stamp("accepted"):
	case own.Stamp > stamp("written") || own.Stamp < stamp("born"):
		if lost = describeLoss(stamp("written")); own.Stamp < stamp("born") {
			lost = "has begun another world"
		}
		lost += fmt.Sprintf(", or is the wrong one, since the data folder %s knows of a save to Redis at %s at %s",
			o.Folder, own.Redis, stampTime(own.Stamp))
	}
	switch {
	case lost != "":
		err = o.refuse(fmt.Sprintf("the Redis at %s %s", s.server.addr, lost), s.server.lossRemedy())
	case played && !hasCheckpoint:
		err = o.refuseWithoutCheckpoint("the world in "+s.Place(), s.checkpointKey())
	default:
		return s.checkNothingLeftBehind(o, notes, noted || hasCheckpoint || stamp("written") != 0)
	}
	if err != nil || !o.AcceptLoss {
		return err
	}
	return s.server.failed("accept the loss", s.acceptLoss(ctx, own.Stamp))
}

// history is the fields of a slot's hash of that name.
type history map[string]string

func (h history) stamp(field string) uint64 {
	micros, _ := strconv.ParseUint(h[field], 10, 64)
	return micros
}

func (s *redisStore) readHistories(ctx context.Context) ([]history, error) {
	all := make([]history, len(s.slots))
	return all, s.eachSlot(func(slot *redisSlot) (err error) {
		all[slot.index], err = slot.readHash(ctx, slot.historyKey())
		return err
	})
}

// findLoss describes a slot that has gone back under a running world or, unless lenient, behind a write to another.
// The journal's streams are held against what has been seen of them when they are sealed.
func (s *redisStore) findLoss(ctx context.Context, histories []history, lenient bool) (string, error) {
	s.streamEnds = map[uint64]uint64{}
	for _, h := range histories {
		for field, value := range h {
			if lenient || !strings.HasPrefix(field, "seen:") {
				continue
			}
			for _, stamp := range decodeSeen(value) {
				if stamp.Writer&streamBit != 0 {
					s.streamEnds[stamp.Writer] = max(s.streamEnds[stamp.Writer], stamp.Micros)
				} else if slot := s.slot(store.Partition(stamp.Writer & slotBits)); stamp.Micros >= histories[slot.index].stamp("accepted") {
					s.Expect(stamp)
				}
			}
		}
	}
	for _, slot := range s.slots {
		if h := histories[slot.index]; h["lost"] != "" {
			return describeLoss(h.stamp("lost")) + s.server.where(slot.historyKey()) + " under a running world", nil
		}
	}
	for _, slot := range s.slots {
		// It is read again, since a running world may have written to it after it was read, and then to another.
		if lost, err := slot.do(ctx, missesScript.with(nil)).Bool(); err != nil {
			return "", err
		} else if lost {
			return describeLoss(histories[slot.index].stamp("written")) + s.server.where(slot.historyKey()) + ", and other keys rest on later saves", nil
		}
	}
	return "", nil
}

// missesScript leaves no mark, so that a start which is refused changes nothing.
var missesScript = newScript(luaHistory + `
lose = function() return true end
return loss() and 1 or 0
`)

// acceptLoss takes the stamp that the data folder knows of.
func (s *redisStore) acceptLoss(ctx context.Context, noted uint64) error {
	defer s.stamps.forget()
	return s.eachSlot(func(slot *redisSlot) error {
		known := s.stamps.latest(slot.index)
		if slot == s.home() {
			known = max(known, noted)
		}
		accept := acceptScript.with([]string{slot.prefix + "world:checkpoint"}, known)
		for p := slot.index; p < store.Partitions; p += len(s.slots) {
			rows := s.onRows(nil, store.Partition(p))
			accept.keys, accept.args = append(accept.keys, rows.keys...), append(accept.args, rows.args...)
		}
		_, err := slot.run(ctx, request{commands: []command{accept}, replicated: true})
		return err
	})
}

// checkNothingLeftBehind refuses to begin a world in Redis for a data folder that has served another.
func (s *redisStore) checkNothingLeftBehind(o Options, notes map[string]note, begun bool) error {
	if exists(filepath.Join(o.Folder, checkpointName)) {
		if begun {
			o.Log.Warn("the data folder holds a world of its own, which is not served while store.redis is set", "folder", o.Folder)
			return nil
		}
		return o.refuse(fmt.Sprintf("the data folder %s holds a world, and %s has none", o.Folder, s.Place()),
			"leave out --redis to serve it, or choose another --data; --accept-loss starts a new world in Redis, with no characters")
	}
	for _, other := range notes {
		if !begun {
			return o.refuse(fmt.Sprintf("%s, and %s has no world", other.elsewhere(o.Folder), s.Place()),
				"check store.prefix, or give a second world its own --data; --accept-loss starts a new world")
		}
	}
	return nil
}

func (s *redisStore) hasCheckpoint(ctx context.Context) (bool, error) {
	return s.home().do(ctx, plain("exists", s.checkpointKey())).Bool()
}

// readContents reports whether there is a checkpoint and should be one, given the history at home.
func (s *redisStore) readContents(ctx context.Context, h history) (hasCheckpoint, played bool, err error) {
	if hasCheckpoint, err = s.hasCheckpoint(ctx); err != nil || hasCheckpoint || h["checkpoint"] != "" || h["accepted"] != "" {
		return hasCheckpoint, h["checkpoint"] != "", err
	}
	// A world may be older than its history. No character is written before the first checkpoint.
	if h["written"] == "" {
		if played, err = s.hasCharacter(ctx); played {
			hasCheckpoint, err = s.hasCheckpoint(ctx) // another node may have begun the world meanwhile
		}
	}
	return hasCheckpoint, played, err
}

func (s *redisStore) hasCharacter(ctx context.Context) (found bool, err error) {
	err = s.EachName(ctx, func(names []string) error {
		if found {
			return nil
		}
		records, err := s.ReadCharacters(ctx, names)
		found = slices.ContainsFunc(records, func(record []byte) bool { return record != nil })
		return err
	})
	return found, err
}
