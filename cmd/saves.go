package cmd

import (
	"fmt"
	"log/slog"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/saves"
	"github.com/worldmesh/worldmesh/internal/store/backend"
)

func savesCommand(app *cli.App) *cobra.Command {
	c := &cobra.Command{
		Use:     "saves",
		Short:   "Try this build on a world's saves",
		Example: fmt.Sprintf("  %s saves check --data data", app.Name),
		// Without these, cobra answers a mistyped subcommand with the help and success.
		Args: cli.NoArguments, RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(savesCheckCommand(app))
	return c
}

func savesCheckCommand(app *cli.App) *cobra.Command {
	var options saves.Options
	var allowDrops bool
	c := &cobra.Command{
		Use:   "check",
		Short: "Try this build on every stored character and the checkpoint, and write nothing",
		Long: "Load every stored character and the checkpoint as \"serve\" would, and write nothing.\n" +
			"It exits with 1 if a save would be refused or lose data.\n\n" +
			"Give it the --config that the build will be served with. A world may be running\n" +
			"on the Redis meanwhile, but not on the data folder.",
		Example: fmt.Sprintf("  %[1]s saves check --data data\n  %[1]s saves check --config world.toml --redis redis://127.0.0.1:6379", app.Name),
		Args:    cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			report, place, err := checkSaves(c, app, options)
			if err != nil {
				return err
			}
			if err := cli.Report(c, report, func(t cli.Table) { showSaves(t, report, place) }); err != nil {
				return err
			}
			switch {
			case report.Refused > 0:
				first := report.Refusals[0]
				return fmt.Errorf("this build would refuse %d of %d saves, such as %s: %s", report.Refused, report.Checked, saveOf(first), first.Text)
			case report.Dropped > 0 && !allowDrops:
				return fmt.Errorf("%d of %d saves would lose data that the game drops, such as %s: give --allow-drops if that is meant",
					report.Dropped, report.Checked, report.Drops[0].Text)
			}
			return nil
		},
	}
	cli.AddConfigFlag(c)
	cli.AddKeyFlag(c, "data", "store.data", config.Default().Store.Data, "the server's data `folder`")
	cli.AddKeyFlag(c, "redis", "store.redis", "", "check the Redis at this `URL` instead")
	c.Flags().BoolVar(&allowDrops, "allow-drops", false, "pass although saves lose data, if the game declares that it drops that")
	c.Flags().BoolVar(&options.Fresh, "fresh", false, "check for \"serve --fresh\", which keeps only the characters")
	c.Flags().BoolVar(&options.Resize, "resize", false, "check for \"serve --resize\", which moves what lies outside the world")
	return c
}

func checkSaves(c *cobra.Command, app *cli.App, options saves.Options) (report *saves.Report, place string, err error) {
	setup, err := app.Load(c)
	if err != nil {
		return nil, "", err
	}
	program, err := setup.Compile(setup.Config.Settings())
	if err != nil {
		return nil, "", err
	}
	cfg := setup.Config.Store
	store, err := backend.OpenReader(c.Context(), backend.Options{Folder: cfg.Data, Redis: cfg.Redis, Prefix: cfg.Prefix + ":", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = store.Close() }() // nothing has been written
	show, hide := cli.Bar(c, "characters")
	defer hide()
	options.Progress = show
	stored, err := spacestore.List(c.Context(), store)
	if err != nil {
		return nil, "", err
	}
	for _, s := range stored {
		space := saves.Space{ID: s.ID, CheckpointReader: spacestore.CheckpointsOf(store, s.ID)}
		if in, err := program.In(s.ID, s.Life); err == nil {
			space.Rules = in.Rules()
		}
		options.Spaces = append(options.Spaces, space)
	}
	if report, err = saves.Check(c.Context(), program.Rules(), store, options); err == nil && report.Checked == 0 {
		err = fmt.Errorf("%s holds no saves: give the server's --data, or its --redis and store.prefix", store.Place())
	}
	return report, store.Place(), err
}

func showSaves(t cli.Table, r *saves.Report, place string) {
	t.Row("Store", place)
	mail := r.Records + r.Letters
	own := r.Checked - mail - r.Spaces
	if own > r.Characters {
		t.Row("Checked", fmt.Sprintf("%d (the checkpoint and %d characters)", own, r.Characters))
	} else {
		t.Row("Checked", fmt.Sprintf("%d (characters, and no checkpoint)", own))
	}
	if r.Spaces > 0 {
		t.Row("", fmt.Sprintf("%d (the checkpoints of other spaces)", r.Spaces))
	}
	if mail > 0 {
		t.Row("", fmt.Sprintf("%d (records: %d, letters: %d)", mail, r.Records, r.Letters))
	}
	t.Row("Converted", r.Converted)
	showCauses := func(title string, total int, causes []saves.Cause) {
		t.Row(title, total)
		for _, cause := range causes {
			if cause.Saves == 1 {
				t.Row("", saveOf(cause)+": "+cause.Text)
			} else {
				t.Row("", fmt.Sprintf("%d, such as %s: %s", cause.Saves, saveOf(cause), cause.Text))
			}
		}
	}
	showCauses("Refused", r.Refused, r.Refusals)
	showCauses("Dropped", r.Dropped, r.Drops)
	for _, name := range r.Steps {
		t.Row("Step to run", name)
	}
}

func saveOf(cause saves.Cause) string {
	if cause.Space != "" {
		return "the space " + strconv.Quote(cause.Space)
	}
	if cause.Mail != "" {
		return cause.Mail
	}
	if cause.Player == "" {
		return "the checkpoint"
	}
	return "the character " + strconv.Quote(cause.Player)
}
