package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"toolrail/internal/app"
	"toolrail/internal/backup"
	"toolrail/internal/text"
)

const passphraseVariable = "TOOLRAIL_BACKUP_PASSPHRASE"

func (c *cli) backup() *cobra.Command {
	cmd := c.command("backup", "Take a backup of the state, and print its path", cobra.NoArgs, func(ctx context.Context, a *app.App, _ []string) error {
		var made backup.Info
		if err := a.Operate(ctx, "backups.create", nil, &made); err != nil {
			return err
		}
		return printText(made.Path)
	})
	cmd.AddCommand(listing(c, "list", "List the backups", "backups.list", "No backup has been taken.", "TAKEN BYTES PATH", func(b backup.Info) []string {
		return []string{when(b.Taken), fmt.Sprint(b.Bytes), b.Path}
	}))
	return cmd
}

func (c *cli) restore() *cobra.Command {
	var keyFile string
	opts := backup.RestoreOptions{Identities: func() ([]age.Identity, error) { return backupKeys(keyFile) }}
	cmd := &cobra.Command{Use: "restore FILE", Short: "Make a backup the state", Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		dir, err := app.StateDir(c.opts.Home)
		if err != nil {
			return err
		}
		if cfg, _, _ := app.LoadConfig(c.opts.Config); cfg.Database != "" { // A broken file must not stand in a restore's way.
			return backup.ErrPostgres
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		done, err := backup.Restore(cmd.Context(), file, dir, opts)
		if err != nil {
			return err
		}
		report := "Restored to " + dir + "."
		if done.Replaced != "" {
			report += "\nThe former state is in " + done.Replaced + "."
		}
		if done.Tokens+done.Grants > 0 {
			report += fmt.Sprintf("\nEnded, since they may have been revoked after the backup: tokens %d, standing grants %d.", done.Tokens, done.Grants)
		}
		return printText(report)
	}}
	cmd.Flags().BoolVar(&opts.Replace, "replace", false, "set aside the state that is there")
	cmd.Flags().BoolVar(&opts.KeepTokens, "keep-tokens", false, "vouch that no token was revoked after the backup")
	cmd.Flags().StringVarP(&keyFile, "identity", "i", "", "the age key `file` of an encrypted backup")
	return cmd
}

func backupKeys(keyFile string) ([]age.Identity, error) {
	if keyFile != "" {
		content, err := os.ReadFile(keyFile)
		if err != nil {
			return nil, err
		}
		return age.ParseIdentities(bytes.NewReader(text.Decode(content)))
	}
	passphrase := os.Getenv(passphraseVariable)
	if passphrase == "" && onTerminal(os.Stdin) {
		fmt.Fprint(os.Stderr, "Passphrase: ")
		typed, _ := term.ReadPassword(int(os.Stdin.Fd())) // Nothing typed is told below.
		fmt.Fprintln(os.Stderr)
		passphrase = string(typed)
	}
	if passphrase == "" {
		return nil, errors.New("it is encrypted; give --identity, or set " + passphraseVariable)
	}
	key, err := age.NewScryptIdentity(passphrase)
	return []age.Identity{key}, err
}
