package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/clients"
	"toolrail/internal/server/hook"
	"toolrail/internal/source/upstream"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/internal/workspace"
)

func (c *cli) connect() *cobra.Command {
	return c.setup("connect", "Add Toolrail to an MCP client", (*clients.Setup).Connect)
}

func (c *cli) disconnect() *cobra.Command {
	return c.setup("disconnect", "Remove Toolrail from a client, and give it back its servers", (*clients.Setup).Disconnect)
}

func (c *cli) importServers() *cobra.Command {
	return c.setup("import", "Connect a client, and move its servers behind Toolrail", (*clients.Setup).Import)
}

func (c *cli) setup(verb, short string, run func(*clients.Setup, context.Context) error) *cobra.Command {
	s := &clients.Setup{Say: func(line string) { fmt.Println(text.Line(line)) }}
	var project bool
	cmd := c.command(verb+" CLIENT", short, cobra.ExactArgs(1), func(ctx context.Context, a *app.App, args []string) (err error) {
		if s.Client, err = clients.Find(args[0]); err != nil {
			return usage("%v", err)
		}
		if project {
			if s.Project = a.Workspace; s.Project == "" {
				return workspace.ErrNone
			}
		}
		if s.Named = s.File != ""; !s.Named {
			s.File, err = s.Client.File(s.Project)
		} else {
			s.File, err = filepath.Abs(s.File)
		}
		if err == nil {
			err = c.describeSelf(a, s)
		}
		if err != nil {
			return err
		}
		return run(s, ctx)
	})
	cmd.Long, cmd.ValidArgs = short+".\n\nCLIENT is one of: "+text.Join(clients.Names())+".", clients.Names()
	cmd.PreRun = func(*cobra.Command, []string) { c.opts.NewConfig = true }
	cmd.Flags().BoolVar(&s.DryRun, "dry-run", false, "say what would be done, and change nothing")
	cmd.Flags().BoolVar(&project, "project", false, "use the client's file in this project, not the one for all projects")
	cmd.Flags().StringVar(&s.File, "file", "", "use this `file` of the client's")
	return cmd
}

// describeSelf says how a client can start this very Toolrail, with none of this shell's settings.
func (c *cli) describeSelf(a *app.App, s *clients.Setup) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if strings.Contains(self, string(filepath.Separator)+"go-build") {
		return fmt.Errorf("this is a temporary binary of go run's, which a client could not start; go install it first")
	}
	// The name on PATH outlives an upgrade, where what it links to may not.
	if onPath, err := exec.LookPath("toolrail"); err == nil && workspace.Canonical(onPath) == workspace.Canonical(self) {
		self = onPath
	}
	if _, chosen, _ := app.ConfigPath(c.opts.Config); chosen {
		s.Flags = append(s.Flags, "--config", a.File.Path)
	}
	if a.Chosen {
		s.Flags = append(s.Flags, "--workspace", a.Workspace)
	}
	if os.Getenv("TOOLRAIL_HOME") != "" || os.Getenv("XDG_STATE_HOME") != "" {
		s.Env = map[string]string{"TOOLRAIL_HOME": a.DB.Dir()}
	}
	s.Command, s.Config, s.State, s.Vault, s.Servers = self, a.File.Path, a.DB.Dir(), a.Vault, map[string]upstream.Config{}
	maps.Copy(s.Servers, a.Config.Servers)
	s.Store = func(ctx context.Context, name, value string) error {
		return a.Operate(ctx, "secrets.set", map[string]string{"name": name, "value": value}, nil)
	}
	return nil
}

func (c *cli) hook() *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use: "hook", Short: "Judge one of Claude Code's own tool calls, as its PreToolUse hook", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := os.Stdout.Write(hook.Answer(c.judgeEvent(cmd.Context(), agent)))
			return err
		},
	}
	cmd.Flags().StringVar(&agent, "agent", "claude-code", "act as the agent of this `name`")
	return cmd
}

func (c *cli) judgeEvent(ctx context.Context, agent string) error {
	input, err := io.ReadAll(io.LimitReader(os.Stdin, wire.MaxRequest))
	if err != nil {
		return err
	}
	event, err := hook.Parse(text.Decode(input))
	if err != nil {
		return err
	}
	return c.with(ctx, nil, func(ctx context.Context, a *app.App, _ []string) error {
		caller, err := a.Agent(agent)
		if err != nil {
			return err
		}
		if dir := cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), event.Cwd); dir != "" && !a.Chosen {
			caller.Workspace = workspace.Canonical(dir) // It only anchors the rules' paths, so even the home folder will do.
		}
		return hook.Judge(ctx, a.Gate, caller, event)
	})
}
