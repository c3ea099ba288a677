package cmd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/bindings"
)

func bindingsCommand(app *cli.App) *cobra.Command {
	var lang, out, name string
	c := &cobra.Command{
		Use:   "bindings",
		Short: "Write the game's types and handlers for a client in TypeScript, C# or C",
		Long: "Write one source file with the game's kinds, components, globals, inputs and notices.\n\n" +
			"A client that is built on it keeps working with a server that adds to those or\n" +
			"reorders them, and is otherwise told which field differs. It needs no running\n" +
			"server. If the game's settings change what it declares, give it the --config of \"serve\".",
		Example: fmt.Sprintf("  %[1]s bindings --lang ts --out web/bindings.ts\n  %[1]s bindings --lang c > game.h", app.Name),
		Args:    cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			if lang == "" {
				return errors.New("give the client's language: --lang ts, csharp or c")
			} else if out == "" && c.Flags().Changed("out") {
				return errors.New("--out is empty: name a file, or leave the flag out for standard output")
			}
			setup, err := app.Load(c)
			if err != nil {
				return err
			}
			program, err := setup.Compile(setup.Config.Settings())
			if err != nil {
				return err
			}
			code, err := bindings.Generate(program.Rules(), lang, name)
			if err != nil {
				return err
			}
			return showBindings(c, lang, out, code)
		},
	}
	cli.AddConfigFlag(c)
	c.Flags().StringVar(&lang, "lang", "", "the client's `language`: ts, csharp or c")
	c.Flags().StringVar(&out, "out", "", "write to this `file` instead of standard output")
	c.Flags().StringVar(&name, "name", "", "begin the C# namespace and all C names with this `name` instead of the game's")
	return c
}

func showBindings(c *cobra.Command, lang, out string, code []byte) error {
	if out != "" {
		changed, err := saveBindings(out, code)
		if err != nil {
			return err
		}
		return cli.Report(c, map[string]any{"lang": lang, "file": out, "changed": changed}, func(t cli.Table) {
			if changed {
				t.Row("Wrote " + out)
			} else {
				t.Row(out + " is up to date")
			}
		})
	}
	if cli.JSON(c) {
		return cli.PrintJSON(c, map[string]any{"lang": lang, "code": string(code)})
	}
	_, err := c.OutOrStdout().Write(code)
	return err
}

// saveBindings leaves a file that is up to date untouched, so that nothing which watches it rebuilds.
func saveBindings(path string, code []byte) (changed bool, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return false, fmt.Errorf("%s is not a file: give --out a file's name", path)
	}
	old, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	case bytes.Equal(old, code):
		return false, nil
	case len(old) > 0 && !bindings.IsGenerated(old):
		return false, fmt.Errorf("%s holds something other than bindings: give --out another file, or delete that one", path)
	}
	if err == nil {
		err = os.WriteFile(path, code, 0o666)
	}
	if err != nil {
		return false, fmt.Errorf("cannot write the bindings: %w; check --out, and the permissions of its folder", err)
	}
	return true, nil
}
