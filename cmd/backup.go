package cmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/backup"
)

// backupResult is what "backup" and "restore" print.
type backupResult struct {
	backup.Summary
	World string `json:"world"`
	Bytes int64  `json:"bytes"`
}

func (r backupResult) show(t cli.Table) {
	t.Row("World", r.World)
	t.Row("Tick", r.Tick)
	t.Row("Characters", r.Characters)
	if r.Damaged > 0 {
		t.Row("Damaged", fmt.Sprintf("%d of those were unreadable in the store, and stay so", r.Damaged))
	}
	t.Row("Bytes", r.Bytes)
}

func backupCommand(app *cli.App) *cobra.Command {
	c := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save one moment of a running world to a file",
		Long: "Save one moment of a running world or cluster to a file, with all characters and\n" +
			"accounts, while it plays on. The file has the login secret if that is generated,\n" +
			"so keep it private. An earlier backup of that name is replaced once the new one is whole.",
		Example: fmt.Sprintf("  %[1]s backup world.backup\n  %[1]s backup world.backup --admin 10.0.0.5:7780 --json", app.Name),
		Args:    cli.OneArgument("the file to write", "world.backup"),
		// With a misspelt variable, the command would go to the server at the default address.
		PreRunE: func(*cobra.Command, []string) error { return config.CheckVariables(os.Environ(), app.Defaults()) },
		RunE: func(c *cobra.Command, args []string) error {
			result, err := takeBackup(c, args[0])
			if err != nil {
				return err
			}
			return cli.Report(c, result, func(t cli.Table) { t.Row("File", args[0]); result.show(t) })
		},
	}
	adminapi.AddFlags(c)
	return c
}

func takeBackup(c *cobra.Command, path string) (result backupResult, err error) {
	if err := checkBackupPath(path); err != nil {
		return result, err
	}
	client := adminapi.FromFlags(c)
	defer client.Close()
	show, hide := cli.Bar(c, "records")
	defer hide()
	var failure error
	err = atomicfile.Rebuild(path, func(draft *os.File) error {
		failure = client.Backup(c.Context(), func(stream io.Reader) error {
			header, summary, err := backup.Check(io.TeeReader(stream, draft), show)
			result = backupResult{Summary: summary, World: header.World}
			return err
		})
		result.Bytes, _ = draft.Seek(0, io.SeekCurrent) // it is a plain file
		return failure
	})
	switch {
	case failure == nil || errors.As(failure, new(*fs.PathError)):
		return result, err
	case c.Context().Err() != nil:
		return result, fmt.Errorf("the backup was interrupted, and %s is as it was", path)
	case errors.Is(failure, backup.ErrNotWhole):
		return result, fmt.Errorf("what the server has sent is %w; take it again, with the program that the server runs", failure)
	}
	return result, failure
}

// checkBackupPath refuses to replace anything but a backup.
func checkBackupPath(path string) error {
	info, err := os.Stat(path)
	if _, noFolder := os.Stat(filepath.Dir(path)); noFolder != nil || path == "" {
		return fmt.Errorf("there is no folder for %q: name a file in one that exists", path)
	} else if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return nil //nolint:nilerr // writing it says what is wrong
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("%w: give the backup another name", err)
		}
		defer func() { _ = file.Close() }() // it is only read
		if backup.Is(file) {
			return nil
		}
	}
	return fmt.Errorf("%s is not a backup, and nothing else is overwritten: give the backup another name", path)
}
