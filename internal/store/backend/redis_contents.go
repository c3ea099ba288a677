package backend

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
)

// checkContents refuses a Redis that has lost data, or that lacks the world which the data folder knows.
func (s *redisStore) checkContents(ctx context.Context, o Options) error {
	history, hasCheckpoint, played, err := s.readContents(ctx)
	if err != nil {
		return s.server.failed("check the store", err)
	}
	stamp := func(field string) uint64 {
		micros, _ := strconv.ParseUint(history[field], 10, 64)
		return micros
	}
	notes := readNotes(o.Folder)
	own, noted := notes[s.notePath()]
	var lost string
	switch {
	case history["lost"] != "":
		lost = describeLoss(stamp("lost")) + " under a running world"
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
		err = o.refuse(fmt.Sprintf("the Redis at %s %s", s.server.addr, lost), lossRemedy)
	case played && !hasCheckpoint:
		err = o.refuseWithoutCheckpoint("the world in "+s.Place(), s.checkpointKey())
	default:
		return s.checkNothingLeftBehind(o, notes, noted || hasCheckpoint || stamp("written") != 0)
	}
	if err != nil || !o.AcceptLoss {
		return err
	}
	return s.server.failed("accept the loss", acceptScript.Run(ctx, s.client, []string{s.checkpointKey(), s.historyKey()}, own.Stamp, "").Err())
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

// readContents reads the history, and whether there is a checkpoint and should be one.
func (s *redisStore) readContents(ctx context.Context) (history map[string]string, hasCheckpoint, played bool, err error) {
	if history, err = s.client.HGetAll(ctx, s.historyKey()).Result(); err != nil {
		return nil, false, false, err
	}
	check := func() (bool, error) {
		n, err := s.client.Exists(ctx, s.checkpointKey()).Result()
		return n > 0, err
	}
	if hasCheckpoint, err = check(); err != nil || hasCheckpoint || history["checkpoint"] != "" || history["accepted"] != "" {
		return history, hasCheckpoint, history["checkpoint"] != "", err
	}
	// A world may be older than its history. No character is written before the first checkpoint.
	if history["written"] == "" {
		if played, err = s.hasCharacter(ctx); played {
			hasCheckpoint, err = check() // another node may have begun the world meanwhile
		}
	}
	return history, hasCheckpoint, played, err
}

func (s *redisStore) hasCharacter(ctx context.Context) (found bool, err error) {
	err = s.EachName(ctx, func(names []string) error {
		found = found || slices.ContainsFunc(names, func(name string) bool { return s.client.HExists(ctx, s.keys(name)[0], "record").Val() })
		return nil
	})
	return found, err
}
