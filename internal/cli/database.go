package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
)

func (c *cli) database() *cobra.Command {
	return group("database", "Change where the state is kept", &cobra.Command{
		Use: "move", Short: "Copy the SQLite state to the PostgreSQL that the configuration names", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			moved, err := app.Move(cmd.Context(), c.opts)
			if err != nil {
				return err
			}
			return printText(fmt.Sprintf("Moved %d rows to PostgreSQL. The audit verifies there, with %d records.\n%s is no longer used; delete it once you are satisfied.",
				moved.Rows, moved.Records, moved.From))
		},
	})
}
