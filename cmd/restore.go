package cmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/backup"
	"github.com/worldmesh/worldmesh/internal/store/backend"
)

func restoreCommand(app *cli.App) *cobra.Command {
	var replace bool
	c := &cobra.Command{
		Use:   "restore FILE",
		Short: "Write a backup into a data folder or a Redis",
		Long: "Write a backup into a data folder or a Redis, whichever it was taken from. No server\n" +
			"may be running on that store. The whole file is checked before anything is written.",
		Example: fmt.Sprintf("  %[1]s restore world.backup --data data\n  %[1]s restore world.backup --redis redis://localhost:6379 --replace", app.Name),
		Args:    cli.OneArgument("the backup's file", "world.backup"),
		RunE: func(c *cobra.Command, args []string) error {
			setup, err := app.Load(c)
			if err != nil {
				return err
			}
			r := &restoration{command: c, game: app.Name, config: setup.Config, replace: replace}
			if err := r.run(args[0]); err != nil {
				return err
			}
			return cli.Report(c, r.result, func(t cli.Table) { t.Row("Store", r.place); r.result.show(t) })
		},
	}
	cli.AddConfigFlag(c)
	cli.AddKeyFlag(c, "data", "store.data", config.Default().Store.Data, "the server's data `folder`")
	cli.AddKeyFlag(c, "redis", "store.redis", "", "restore into the Redis at this `URL`")
	c.Flags().BoolVar(&replace, "replace", false, "delete the world and the characters that the store holds")
	return c
}

// restoration is one run of "restore". It belongs to the command's goroutine.
type restoration struct {
	command *cobra.Command
	game    string
	config  config.Config
	replace bool

	place  string
	result backupResult
}

func (r *restoration) run(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w: name a file that \"backup\" has written", err)
	}
	defer func() { _ = file.Close() }() // it is only read
	ctx := r.command.Context()
	header, err := r.check(ctx, file)
	if errors.As(err, new(backup.Failure)) { // whose text, in a damaged file, could be any part of that
		err = fmt.Errorf("%w: its server has broken it off, or it is damaged", backup.ErrNotWhole)
	}
	if errors.Is(err, backup.ErrNotWhole) {
		return fmt.Errorf("%s is refused, and nothing has been written: %w; use another copy or an earlier backup", path, err)
	} else if err != nil {
		return err
	}
	cfg := r.config.Store
	options := backend.Options{Folder: cfg.Data, Redis: cfg.Redis, Prefix: cfg.Prefix + ":", AllowUnsafeRedis: cfg.AllowUnsafeRedis, Log: slog.New(slog.DiscardHandler)}
	keepSecret, err := r.planSecret(header.Secret, options)
	if err != nil {
		return err
	}
	target, err := backend.BeginRestore(ctx, options, r.replace, r.config.Cluster.FailureTimeout)
	if err != nil {
		return err
	}
	if r.place, err = target.Place(), r.write(ctx, target, file, keepSecret); err != nil {
		_ = target.Close()
		return fmt.Errorf("the restore is unfinished, and no server starts on that store until it is run again: %w", err)
	}
	return target.Close()
}

// check reads the whole file, and goes back to its start.
func (r *restoration) check(ctx context.Context, file *os.File) (backup.Header, error) {
	show, hide := cli.Bar(r.command, "records checked")
	defer hide()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	header, _, err := backup.Check(file, show)
	switch {
	case ctx.Err() != nil:
		return header, errors.New("the restore was interrupted, and nothing has been written")
	case errors.As(err, new(*os.PathError)):
		return header, fmt.Errorf("%w: name a file that \"backup\" has written", err)
	case err != nil:
		return header, err
	case header.Game != r.game:
		return header, fmt.Errorf("%s is a backup of the game %q: restore it with that game's program", file.Name(), header.Game)
	}
	if r.result.Bytes, err = file.Seek(0, io.SeekCurrent); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return header, fmt.Errorf("%w: a backup is read twice, so save it to a file first", err)
	}
	return header, nil
}

// planSecret reports whether a generated secret must go into the data folder. Beside Redis, a lone server
// prefers the folder's, so another one must not stay there.
func (r *restoration) planSecret(secret []byte, options backend.Options) (keep bool, err error) {
	if secret == nil || options.Redis == "" {
		return secret != nil, nil
	}
	if present, err := token.ReadSecret(options.Folder); err == nil && (present == nil || bytes.Equal(present, secret)) {
		return false, nil
	} else if backend.FolderServesAnother(options) {
		return false, fmt.Errorf("the data folder %s has the login secret of another world: give --data a folder of this world's own", options.Folder)
	}
	return true, nil
}

func (r *restoration) write(ctx context.Context, target backend.Restoring, file io.Reader, keepSecret bool) error {
	show, hide := cli.Bar(r.command, "records written")
	defer hide()
	header, summary, err := backup.Copy(ctx, target, file, show)
	if err == nil && keepSecret {
		err = token.ReplaceSecret(r.config.Store.Data, header.Secret)
	}
	if err != nil {
		return err
	}
	r.result.Summary, r.result.World = summary, header.World
	return target.Finish(ctx, backend.Restored{
		Label: backend.Label{World: header.World, Secret: header.Fingerprint}, Secret: header.Secret,
		Tick: uint64(summary.Tick), Index: header.Checkpoint.Restored().Encode(), Chunks: header.Checkpoint.Chunks(),
	})
}
